"""The streams of a partition that are in memory: loaded on demand, saved, and let go."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from viewkeel import limits
from viewkeel.config import Settings
from viewkeel.errors import InputError, SettingsError
from viewkeel.model.catalogue import create_model
from viewkeel.model.types import Mode
from viewkeel.pipeline.journal import Journal
from viewkeel.pipeline.observer import Observer, timed
from viewkeel.pipeline.stream import Stream
from viewkeel.state.snapshot import Manifest, Snapshot, new_lineage

_CHECKPOINT_INTERVAL = 2.0
# After a checkpoint, work for this many times as long before the next.
_WORK_PER_CHECKPOINT = 19


@dataclass
class _Residence:
    stream: Stream
    used_at: float
    size: int = 0
    checkpoint_due: float = 0.0


class Residents:
    def __init__(
        self, journal: Journal, settings: Settings, observer: Observer, clock: Callable[[], float]
    ) -> None:
        self._journal = journal
        self._settings = settings
        self._observer = observer
        self._clock = clock
        # Least recently used first.
        self._all: dict[str, _Residence] = {}
        # Those that differ from their committed state, and those with rows waiting.
        self.changed: dict[str, Stream] = {}
        self.busy: dict[str, Stream] = {}
        # Committed, but not yet in a checkpoint; longest so first.
        self._unsaved: dict[str, Snapshot] = {}
        self._next_checkpoint_at = 0.0
        self._uncommitted_births = 0
        for manifest in journal.manifests.values():
            require_fit(manifest, settings)
        for name in [name for name, manifest in journal.manifests.items() if manifest.waiting]:
            self.busy[name] = self._load(name)

    def __len__(self) -> int:
        return len(self._all)

    def find(self, name: str) -> Stream | None:
        if residence := self._all.pop(name, None):
            residence.used_at = self._clock()
            self._all[name] = residence
            return residence.stream
        return self._load(name) if name in self._journal.manifests else None

    def new(self, name: str, mode: Mode) -> Stream:
        """A stream that becomes resident with its first `touch`."""
        count = len(self._journal.manifests) + self._uncommitted_births + 1
        limits.require_at_most(self._settings.max_streams, count, "streams in a partition")
        spec = self._settings.spec_for(name)
        try:
            return Stream(name, create_model(mode, spec), new_lineage(), self._settings)
        except SettingsError as error:
            raise InputError(str(error), "wrong-mode") from error

    def touch(self, stream: Stream) -> None:
        """The stream has changed, or is about to."""
        if stream.name not in self._all:
            self._all[stream.name] = _Residence(stream, self._clock())
            self._uncommitted_births += 1
        self.changed[stream.name] = self.busy[stream.name] = stream

    def committed(self, snapshots: Iterable[Snapshot]) -> None:
        for snapshot in snapshots:
            self._all[snapshot.manifest.stream].size = snapshot.size
            self._unsaved[snapshot.manifest.stream] = snapshot
        self.changed.clear()
        self._uncommitted_births = 0

    def save_due(self) -> None:
        """Write the checkpoints that are due, as far as they leave time for work."""
        now = self._clock()
        if now < self._next_checkpoint_at or self._journal.is_saving:
            return
        for name in list(self._unsaved):
            if name not in self.changed and now >= self._all[name].checkpoint_due:
                self._save(name)
                ended = self._clock()
                self._next_checkpoint_at = ended + _WORK_PER_CHECKPOINT * (ended - now)
                return

    def save_all(self) -> None:
        for name in self._unsaved.keys() - self.changed.keys():
            self._save(name)

    def evict(self, memory_share: float) -> None:
        """Let go of idle streams, and of the least recently used while memory is short."""
        excess = sum(residence.size for residence in self._all.values())
        excess -= int((self._settings.memory_mb or 1024) * 2**20 * memory_share)
        idle_from = self._clock() - self._settings.idle_timeout
        newest = next(reversed(self._all), None)
        for name, residence in list(self._all.items()):
            if residence.used_at > idle_from and (excess <= 0 or name == newest):
                break
            if name not in self.changed and name not in self.busy:
                if name in self._unsaved:
                    self._save(name)
                excess -= self._all.pop(name).size
                self._observer.stream_released(name)

    def release_all(self) -> None:
        for name in self._all:
            self._observer.stream_released(name)

    def _load(self, name: str) -> Stream:
        with timed(self._observer, self._journal.partition, "restore"):
            snapshot = self._journal.load(name)
            stream = Stream.restore(snapshot, self._settings, self._clock())
        self._all[name] = _Residence(stream, self._clock(), snapshot.size)
        return stream

    def _save(self, name: str) -> None:
        with timed(self._observer, self._journal.partition, "checkpoint"):
            self._journal.checkpoint(self._unsaved.pop(name))
        self._all[name].checkpoint_due = self._clock() + _CHECKPOINT_INTERVAL


def require_fit(manifest: Manifest, settings: Settings) -> None:
    """The seed is free to change: a stored model keeps its own."""
    wanted = settings.spec_for(manifest.stream)
    for name in ("clusters", "method", "options"):
        stored, given = getattr(manifest.spec, name), getattr(wanted, name)
        if stored != given:
            raise SettingsError(
                f"stream {manifest.stream!r} was built with {name} = {stored}, but the setting is "
                f"{given}; make them agree (for this stream alone, under [streams] in the config "
                "file), or start the stream anew with `viewkeel model reset`"
            )
