"""The work on one input partition: admit rows, run the steps that are due, commit."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from viewkeel import limits
from viewkeel.config import Settings
from viewkeel.errors import InputError
from viewkeel.pipeline.base import BaseLoop
from viewkeel.pipeline.crash_guard import CrashGuard
from viewkeel.pipeline.intake import Delivery
from viewkeel.pipeline.journal import Commit, Journal
from viewkeel.pipeline.observer import Observer, Stage, timed
from viewkeel.pipeline.pools.batches import BatchPool
from viewkeel.pipeline.pools.views import ViewPool
from viewkeel.pipeline.residents import Residents
from viewkeel.pipeline.stream import Stream, no_model
from viewkeel.wire.decoding import Refusal
from viewkeel.wire.rows import Rows

# Under a backlog, what rows wait for is likely in the unread input, so waits are longer.
_BACKLOG_PATIENCE = 5.0
# Under a backlog, the seconds of work between commits: at least this, or this many commits' time.
_COMMIT_INTERVAL = 0.5
_WORK_PER_COMMIT = 9
# With nothing to publish, a commit would only copy waiting rows into the state.
_QUIET_COMMIT_INTERVAL = 5.0
_EVICTION_INTERVAL = 0.5
_CRASHED = InputError("work on this message crashed the worker repeatedly", "crash")


class Loop(BaseLoop):
    def __init__(
        self,
        journal: Journal,
        settings: Settings,
        observer: Observer,
        clock: Callable[[], float],
        guard: CrashGuard | None = None,
    ) -> None:
        super().__init__(journal.topic, journal.partition, observer, clock)
        self._journal = journal
        self._guard = guard or CrashGuard.off()
        self._most_waiting = settings.max_waiting_mb * 2**20
        self._streams = Residents(journal, settings, observer, clock)
        self._position = journal.position
        self._suspicion = self._guard.suspicion
        self._committed_at = self._evicted_at = clock()
        self._commit_seconds = 0.0

    @property
    def resident_streams(self) -> int:
        return len(self._streams)

    def accept(self, delivery: Delivery) -> None:
        stride = self._guard.span or len(delivery)
        for start in range(0, len(delivery), stride):
            some = delivery[start : start + stride]
            with self._attempt(some.offsets[0], some.offsets[-1]) as allowed:
                if allowed:
                    self._route_all(some)
                else:
                    name = (some.keys[0] or b"")[: limits.NAME_LENGTH].decode(errors="replace")
                    self._outbox.refuse(name, Refusal(some.offsets[0], _CRASHED, []), some)
                self._position = some.offsets[-1] + 1

    def offer(self, stream: str, rows: Rows) -> None:
        """Take in rows that need no decoding. Bad ones raise `InputError`."""
        self._admit(self._streams.find(stream) or self._streams.new(stream, rows.mode), rows)
        self._position = int(rows.offsets[-1]) + 1

    def skip_to(self, position: int) -> None:
        self._position = max(self._position, position)

    def advance(self, *, caught_up: bool) -> None:
        self._step_all(1.0 if caught_up else _BACKLOG_PATIENCE)
        self._guard.review(self._position, caught_up, self._oldest_waiting)
        is_quiet = self._clock() - self._committed_at >= _QUIET_COMMIT_INTERVAL
        acquitted = self._guard.suspicion != self._suspicion
        if (caught_up and self._outbox) or is_quiet or acquitted or self._is_commit_overdue():
            for stream in list(self._streams.busy.values()):
                if isinstance(stream.pool, BatchPool) and stream.pool.is_costly_to_store:
                    stream.in_hand = stream.pool.take_ready(self._guard.span)
                    self._step(stream)
            self.commit()

    def drain(self) -> None:
        """No more input will come: wait for nothing, and commit."""
        self._step_all(patience=0)
        self.commit()

    def tidy(self, memory_share: float) -> None:
        self._streams.save_due()
        if self._clock() - self._evicted_at >= _EVICTION_INTERVAL:
            self._streams.evict(memory_share)
            self._evicted_at = self._clock()

    def finish(self) -> None:
        self._guard.acquit()
        self.commit()
        self._streams.save_all()

    def release(self) -> None:
        self._streams.release_all()

    def commit(self) -> None:
        """The one place where anything becomes durable or visible."""
        began, partition = self._clock(), self._partition
        outbox, changed, suspicion = self._outbox, self._streams.changed, self._guard.suspicion
        moved = (self._position, suspicion) != (self._journal.position, self._suspicion)
        if outbox or changed or moved:
            with timed(self._observer, partition, "snapshot"):
                snapshots = [stream.snapshot() for stream in changed.values()]
            commit = Commit(self._position, outbox.outputs, outbox.forwards, snapshots, suspicion)
            with timed(self._observer, partition, "commit"):
                self._journal.commit(commit)
            self._suspicion = suspicion
            self._streams.committed(snapshots)
            outbox.committed()
            self._commit_seconds = self._clock() - began
            self._streams.save_due()
        self._committed_at = self._clock()

    def _route(self, stream: str, rows: Rows, delivery: Delivery) -> None:
        if rows.total_rows:
            self._require_room(rows, rows.total_rows)
        if known := self._streams.find(stream):
            self._admit(known, rows)
            return
        newcomer, obstacle = None, no_model(stream)
        try:
            newcomer = self._streams.new(stream, rows.mode) if rows.learn else None
        except InputError as error:
            obstacle = error
        if (home := self._journal.home(stream, claim=bool(newcomer))) != self._partition:
            self._outbox.forward(stream, rows, delivery, home)
        elif newcomer:
            self._admit(newcomer, rows)
        else:
            raise obstacle

    def _require_room(self, rows: Rows, total_rows: int) -> None:
        """Batches stop waiting when room is short; half a view cannot, so it is refused."""
        (matrix,) = rows.views.values()
        if isinstance(matrix, np.ndarray):
            whole = matrix[0].nbytes * total_rows
            limits.require_at_most(self._most_waiting, whole, "bytes in a view")
        limits.require_at_most(self._most_waiting, self.waiting_bytes + rows.size, "bytes waiting")

    def _admit(self, stream: Stream, rows: Rows) -> None:
        stream.admit(rows, self._clock())
        self._streams.touch(stream)
        self.waiting_bytes += rows.size

    def _step_all(self, patience: float) -> None:
        # One moment for all: a long step must not make the other streams' waits run out.
        now, busy = self._clock(), self._streams.busy
        room_is_short = self.waiting_bytes > self._most_waiting
        for stream in (due := list(busy.values())):
            pool = stream.pool
            if isinstance(pool, ViewPool):
                for slices, error in pool.expire(now, patience):
                    self._streams.touch(stream)
                    self._outbox.refuse_rows(stream.name, slices, error)
            while stream.take(now, 0 if room_is_short else patience, self._guard.span):
                self._step(stream)
            if not pool.size:
                del busy[stream.name]
            # With many streams due at once, the first need not wait for the last.
            if stream is not due[-1] and self._is_commit_overdue():
                self.commit()
        self.waiting_bytes = sum(stream.pool.size for stream in busy.values())

    def _step(self, stream: Stream) -> None:
        with self._attempt(*stream.offsets_in_hand()) as allowed:
            if allowed:
                stage: Stage = "update" if stream.in_hand[0].learn else "predict"
                with timed(self._observer, self._partition, stage):
                    stream.step(self._outbox)
            else:
                self._outbox.refuse_rows(stream.name, stream.in_hand, _CRASHED)
                stream.in_hand = []
            self._streams.touch(stream)

    def _attempt(self, first: int, last: int) -> AbstractContextManager[bool]:
        return self._guard.attempt(first, last, self.commit)

    def _oldest_waiting(self) -> float:
        pools = (stream.pool for stream in self._streams.busy.values())
        return min((pool.oldest_offset for pool in pools), default=np.inf)

    def _is_commit_overdue(self) -> bool:
        interval = max(_COMMIT_INTERVAL, _WORK_PER_COMMIT * self._commit_seconds)
        return bool(self._outbox) and self._clock() - self._committed_at >= interval
