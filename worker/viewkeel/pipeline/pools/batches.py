"""Pools the rows of a `batches` stream until a step is due."""

from viewkeel.config import Settings
from viewkeel.model.base import BatchModel
from viewkeel.model.inputs import check_views
from viewkeel.pipeline.pools.joiner import Joiner
from viewkeel.pipeline.pools.queue import RowQueue
from viewkeel.wire.rows import Rows

# A stream that holds more than this stops waiting, whatever for.
MOST_POOLED_BYTES = 256 * 2**20


class BatchPool:
    def __init__(self, model: BatchModel, settings: Settings) -> None:
        self._model = model
        self._settings = settings
        # A new stream's first rows wait here, since more views may yet come for them.
        self._opening = RowQueue()
        self._is_opening = model.steps == 0
        self._joiner = Joiner()
        self._ready = RowQueue()
        self._queries = RowQueue()
        # The width of each view among the waiting rows, and the last offset that had it.
        self._waiting_views: dict[str, tuple[int, int]] = {}

    @property
    def size(self) -> int:
        return self._opening.size + self._joiner.size + self._ready.size + self._queries.size

    @property
    def oldest_offset(self) -> float:
        holders = (self._opening, self._joiner, self._ready, self._queries)
        return min(holder.oldest_offset for holder in holders)

    def add(self, rows: Rows, now: float) -> None:
        check_views(rows.views, self._widths())
        if not rows.learn:
            self._queries.append(rows, now)
            return
        last_offset = int(rows.offsets.max())
        self._waiting_views |= {name: (width, last_offset) for name, width in rows.widths.items()}
        if self._is_opening:
            self._opening.append(rows, now)
        else:
            self._route(rows, now)

    def take(self, now: float, patience: float, span: int | None) -> list[Rows]:
        """The rows of the next step that is due, if any. `patience` multiplies every wait."""
        if self.size > MOST_POOLED_BYTES:
            patience = 0
        self._join(now - patience * self._settings.join_wait, now)
        enough, wait = self._batch_rule()
        if len(self._ready) >= enough or self._ready.since <= now - patience * wait:
            return self._ready.take(max(enough, self._settings.batch_size), span)
        self._forget_departed_views()
        # A question asked during warm-up gets the warm model's answer.
        if self._model.is_warm or self.size == self._queries.size:
            return self._take_queries(span)
        return []

    def waiting(self) -> list[Rows]:
        return [*self._ready, *self._joiner.waiting(), *self._opening, *self._queries]

    def _widths(self) -> dict[str, int]:
        waiting = {name: width for name, (width, _) in self._waiting_views.items()}
        return {**self._model.view_widths, **waiting}

    def _route(self, rows: Rows, now: float) -> None:
        expected = self._widths().keys()
        if rows.views.keys() >= expected:
            self._ready.append(rows, now)
        else:
            self._joiner.add(rows, expected, now)

    def _join(self, overdue_from: float, now: float) -> None:
        if (opened := self._opening.since) <= overdue_from:
            self._is_opening = False
            for rows in self._opening:
                self._route(rows, now if rows.views.keys() < self._widths().keys() else opened)
            self._opening = RowQueue()
        if joined := self._joiner.release(overdue_from, self._settings.batch_size):
            self._ready.append(joined, now)

    def _batch_rule(self) -> tuple[int, float]:
        """The rows that make a step due, and the seconds after which fewer do."""
        model, settings = self._model, self._settings
        if model.is_warm:
            return settings.batch_size, settings.batch_wait
        if settings.batch_size < model.minimum_rows:
            return model.warmup_rows, settings.warmup_wait
        return min(settings.batch_size, model.warmup_rows), settings.warmup_wait

    def _take_queries(self, span: int | None) -> list[Rows]:
        # One block at a time: two may give different widths to a view that the model lacks.
        first = next(iter(self._queries), ())
        return self._queries.take(min(len(first), self._settings.batch_size), span)

    def _forget_departed_views(self) -> None:
        if self._waiting_views.keys() != self._model.view_widths.keys() or not self.size:
            oldest = self.oldest_offset
            self._waiting_views = {
                name: entry for name, entry in self._waiting_views.items() if entry[1] >= oldest
            }
