"""The streams of a partition that are in memory: loaded on demand, and let go when it is short."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from viewkeel.config import Settings
from viewkeel.errors import InputError, StateError
from viewkeel.pipeline.commits.journal import Journal
from viewkeel.pipeline.memory.budget import Budget
from viewkeel.pipeline.memory.checkpointing import Checkpointing
from viewkeel.pipeline.observer import Observer, timed
from viewkeel.pipeline.pools.arrivals import Arrivals
from viewkeel.pipeline.remedies import RESET
from viewkeel.pipeline.stream import Stream
from viewkeel.state.snapshot import Snapshot

# What Python needs for a stream, beside its arrays.
_OVERHEAD_BYTES = 16 * 1024
# A stream that has the memory to itself keeps it for this many times as long as it took to load.
_TURN_PER_LOAD = 3


@dataclass
class _Residence:
    stream: Stream
    used_at: float
    # As of the last commit, less the rows that were waiting.
    model_bytes: int = 0
    waiting_bytes: int = 0


class Residents:
    def __init__(
        self,
        journal: Journal,
        settings: Settings,
        observer: Observer,
        clock: Callable[[], float],
        budget: Budget,
    ) -> None:
        self._journal = journal
        self._settings = settings
        self._observer = observer
        self._clock = clock
        self._budget = budget
        self.arrivals = Arrivals(clock())
        self.checkpoints = Checkpointing(journal, observer, clock)
        # Least recently used first.
        self._all: dict[str, _Residence] = {}
        self._model_bytes = self.waiting_bytes = self._reserved = 0
        # Those that differ from their committed state, and those with rows waiting.
        self.changed: dict[str, Stream] = {}
        self.busy: dict[str, Stream] = {}
        # Those whose rows wait out of memory, and when each must be looked at.
        self.absent = {name: 0.0 for name, stored in journal.manifests.items() if stored.waiting}
        self._turn_ends_at = 0.0
        # Dropped for good, but not yet by a commit.
        self.dropped: set[str] = set()

    def __len__(self) -> int:
        return len(self._all)

    def __contains__(self, name: str) -> bool:
        return name in self._all

    @property
    def is_having_its_turn(self) -> bool:
        """Else large streams on several partitions would be loaded again for each delivery."""
        return len(self) == 1 and self._clock() < self._turn_ends_at

    def peek(self, name: str) -> Stream | None:
        return residence.stream if (residence := self._all.get(name)) else None

    def find(self, name: str) -> Stream | None:
        """A stream that is in memory, which this counts as a use of."""
        if residence := self._all.pop(name, None):
            residence.used_at = self._clock()
            self._all[name] = residence
        return residence.stream if residence else None

    def size_of(self, name: str) -> int:
        return self._all[name].model_bytes + self._all[name].waiting_bytes

    def needs_loading(self, name: str) -> bool:
        is_stored = name in self._journal.manifests and name not in self.dropped
        return is_stored and name not in self._all

    @contextmanager
    def room_for(self, name: str, give_way: Callable[[], None]) -> Iterator[None]:
        """Waits until a stored stream would fit."""
        partition, size = self._journal.partition, self._journal.manifests[name].size
        with timed(self._observer, partition, "restore"):
            self._budget.reserve(partition, size, give_way)
            self._reserved, began = size, self._clock()
            yield
            self._turn_ends_at = began + _TURN_PER_LOAD * (self._clock() - began)
        self._reserved = 0
        self._report()

    def load(self, name: str) -> str | None:
        """Returns the cause, if the stream's state is unusable."""
        try:
            snapshot = self._journal.load(name)
            stream = Stream.restore(snapshot, self._settings, self.arrivals)
        except (StateError, InputError) as error:
            return f"{error}; replace the stream with `viewkeel model import`, or {RESET}"
        self.absent.pop(name, None)
        self._all[name] = _Residence(stream, self._clock())
        self._weigh(name, snapshot)
        if stream.size:
            self.busy[name] = stream
        return None

    def touch(self, stream: Stream) -> None:
        """The stream has changed. A new one becomes resident by this."""
        if stream.name not in self._all:
            self._all[stream.name] = _Residence(stream, self._clock())
        self.changed[stream.name] = self.busy[stream.name] = stream
        self.checkpoints.outdated(stream.name)
        self._weigh(stream.name)

    def drop(self, name: str) -> None:
        self.checkpoints.outdated(name)
        self.changed.pop(name, None)
        self.absent.pop(name, None)
        self.dropped.add(name)
        if name in self._all:
            self._release(name)

    def committed(self, snapshots: Iterable[Snapshot]) -> None:
        for snapshot in snapshots:
            self._weigh(snapshot.manifest.stream, snapshot)
            self.checkpoints.committed(snapshot)
        self.changed.clear()
        self.dropped.clear()
        self._report()

    def give_way(self, *, with_rows: bool) -> bool:
        """Let go of the least recently used while room is short. False if one must stay as yet."""
        while self._is_short_of_room():
            name = next(iter(self._all))
            if name in self.changed or (name in self.busy and not with_rows):
                return False
            self._release(name)
        return True

    def release_idle(self) -> None:
        idle_from = self._clock() - self._settings.idle_timeout
        for name, residence in list(self._all.items()):
            if residence.used_at > idle_from:
                break
            if name not in self.changed and name not in self.busy:
                self._release(name)

    def release_all(self) -> None:
        for name in self._all:
            self._observer.stream_released(name)
        self._budget.hold(self._journal.partition, 0)

    def _is_short_of_room(self) -> bool:
        self._report()
        return self._budget.must_give_way(self._journal.partition, has_one_stream=len(self) == 1)

    def _weigh(self, name: str, snapshot: Snapshot | None = None) -> None:
        residence = self._all[name]
        self.waiting_bytes += residence.stream.size - residence.waiting_bytes
        residence.waiting_bytes = residence.stream.size
        if snapshot:
            self._model_bytes += snapshot.model_size - residence.model_bytes
            residence.model_bytes = snapshot.model_size

    def _release(self, name: str) -> None:
        self.checkpoints.release(name)
        self.busy.pop(name, None)
        residence = self._all.pop(name)
        if residence.stream.size and name not in self.dropped:
            self.absent[name] = self._clock() + residence.stream.longest_absence
        self._model_bytes -= residence.model_bytes
        self.waiting_bytes -= residence.waiting_bytes
        self._observer.stream_released(name)

    def _report(self) -> None:
        size = self._model_bytes + self.waiting_bytes + _OVERHEAD_BYTES * len(self)
        self._budget.hold(self._journal.partition, size + self._reserved)
