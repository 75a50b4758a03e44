"""When committed snapshots go to disk: soon, but never at much cost to the work."""

from collections.abc import Callable

from viewkeel.pipeline.commits.journal import Journal
from viewkeel.pipeline.observer import Observer, timed
from viewkeel.state.snapshot import Snapshot

_INTERVAL = 2.0
# After a checkpoint, work for this many times as long before the next.
_WORK_PER_CHECKPOINT = 19


class Checkpointing:
    """A snapshot shares its stream's memory, so it is good only until that stream changes."""

    def __init__(self, journal: Journal, observer: Observer, clock: Callable[[], float]) -> None:
        self._journal = journal
        self._observer = observer
        self._clock = clock
        # Longest unsaved first. None once the stream has changed again.
        self._unsaved: dict[str, Snapshot | None] = {}
        self._saved_at: dict[str, float] = {}
        self._next_at = 0.0

    def committed(self, snapshot: Snapshot) -> None:
        self._unsaved[snapshot.manifest.stream] = snapshot

    def outdated(self, name: str) -> None:
        if name in self._unsaved:
            self._unsaved[name] = None

    def save_due(self) -> None:
        now = self._clock()
        if now < self._next_at or self._journal.is_saving:
            return
        for name, snapshot in self._unsaved.items():
            if snapshot and now >= self._saved_at.get(name, -_INTERVAL) + _INTERVAL:
                self._save(name)
                ended = self._saved_at[name] = self._clock()
                self._next_at = ended + _WORK_PER_CHECKPOINT * (ended - now)
                return

    def save_all(self) -> None:
        for name in list(self._unsaved):
            self._save(name)

    def release(self, name: str) -> None:
        """The stream is leaving memory."""
        self._save(name)
        self._saved_at.pop(name, None)

    def _save(self, name: str) -> None:
        if snapshot := self._unsaved.pop(name, None):
            with timed(self._observer, self._journal.partition, "checkpoint"):
                self._journal.checkpoint(snapshot)
