"""One stream in memory: its model, its waiting rows, and one step of it."""

import time

import numpy as np

from viewkeel.config import Settings
from viewkeel.errors import InputError
from viewkeel.model.base import BatchModel, Model, ViewModel
from viewkeel.model.inputs import check_views
from viewkeel.pipeline.outbox import Outbox
from viewkeel.pipeline.pools.batches import BatchPool
from viewkeel.pipeline.pools.views import ViewPool, last_of_each_id
from viewkeel.state.snapshot import Snapshot, mode_of
from viewkeel.wire.outputs import Stamp
from viewkeel.wire.rows import Rows, stack


class Stream:
    def __init__(self, name: str, model: Model, lineage: str, settings: Settings) -> None:
        self.name = name
        self.model = model
        self.lineage = lineage
        self.pool = (
            BatchPool(model, settings) if isinstance(model, BatchModel) else ViewPool(settings)
        )
        # Out of the pool for the next step, but still waiting as far as a snapshot goes.
        self.in_hand: list[Rows] = []

    @classmethod
    def restore(cls, snapshot: Snapshot, settings: Settings, now: float) -> "Stream":
        """Every wait starts again: what the rows were waiting for may be next in the input."""
        manifest = snapshot.manifest
        stream = cls(manifest.stream, snapshot.model(), manifest.lineage, settings)
        for rows in snapshot.waiting():
            stream.pool.add(rows, now)
        return stream

    def snapshot(self) -> Snapshot:
        waiting = self.in_hand + self.pool.waiting()
        return Snapshot.take(self.name, self.model, self.lineage, waiting)

    def admit(self, rows: Rows, now: float) -> None:
        self._require_mode(rows)
        self.pool.add(rows, now)

    def take(self, now: float, patience: float, span: int | None) -> bool:
        """Take the rows of the next step in hand, if one is due."""
        self.in_hand = self.pool.take(now, patience, span)
        return bool(self.in_hand)

    def offsets_in_hand(self) -> tuple[int, int]:
        """The first and the last. A view is one piece of work, known by its last slice."""
        offsets = np.concatenate([piece.offsets for piece in self.in_hand])
        last = int(offsets.max())
        return last if self.in_hand[0].mode == "views" else int(offsets.min()), last

    def step(self, outbox: Outbox) -> None:
        """Deal with the rows in hand."""
        rows = stack(self.in_hand)
        self.in_hand = []
        try:
            (self._learn if rows.learn else self.answer)(rows, outbox)
        except InputError as error:
            outbox.refuse_rows(self.name, [rows], error)

    def answer(self, rows: Rows, outbox: Outbox) -> None:
        """Label rows without learning from them."""
        self._require_mode(rows)
        assert isinstance(self.model, BatchModel)
        check_views(rows.views, self.model.view_widths)
        labelling = self.model.predict(rows.views, by_view=rows.by_view)
        outbox.add_labels(self._stamp(), rows, rows.ids, labelling)

    def _learn(self, rows: Rows, outbox: Outbox) -> None:
        began = time.perf_counter()
        if isinstance(self.model, BatchModel):
            update = self.model.update(rows.views, rows.ids, by_view=rows.by_view)
        else:
            assert isinstance(self.model, ViewModel)
            rows = last_of_each_id(rows)
            ((name, data),) = rows.views.items()
            update = self.model.update(name, data, rows.ids)
        outbox.add_step(self._stamp(), rows, update, time.perf_counter() - began)

    def _require_mode(self, rows: Rows) -> None:
        if rows.mode != (mode := mode_of(self.model)):
            raise InputError(
                f"stream {self.name!r} is in {mode} mode; this message is for {rows.mode} mode",
                "wrong-mode",
            )

    def _stamp(self) -> Stamp:
        return Stamp(stream=self.name, lineage=self.lineage, step=self.model.steps)


def no_model(stream: str) -> InputError:
    return InputError(f"stream {stream!r} has no model to label with", "no-model")
