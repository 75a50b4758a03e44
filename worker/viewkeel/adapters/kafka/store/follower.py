"""Follows the committed models of streams that other workers are teaching."""

import threading
import time
from typing import NamedTuple

from viewkeel.adapters.kafka.store.claims import Claims
from viewkeel.adapters.kafka.store.ledger import Ledger
from viewkeel.adapters.kafka.store.reader import TopicReader
from viewkeel.config import Settings
from viewkeel.pipeline.observer import Observer
from viewkeel.pipeline.stream import Stream

_REFRESH_SECONDS = 1.0


class _Copy(NamedTuple):
    stream: Stream
    size: int
    checked_at: float


class Follower:
    """Shared by a read-only worker's partitions. It fences nobody and writes nothing."""

    def __init__(self, settings: Settings, observer: Observer) -> None:
        self._settings = settings
        self._observer = observer
        self._claims = Claims(settings)
        self._reader = TopicReader(settings)
        self._ledgers: dict[int, Ledger] = {}
        # Least recently checked first.
        self._copies: dict[str, _Copy] = {}
        self._lock = threading.Lock()

    def find(self, name: str) -> Stream | None:
        with self._lock:
            copy = self._copies.get(name)
            if copy and time.monotonic() - copy.checked_at < _REFRESH_SECONDS:
                return copy.stream
            copy = self._refreshed(name, self._copies.pop(name, None))
            if copy is None:
                return None
            self._make_room(copy.size)
            self._copies[name] = copy
            return copy.stream

    def _refreshed(self, name: str, copy: _Copy | None) -> _Copy | None:
        if (home := self._claims.find(name)) is None:
            return None
        if ledger := self._ledgers.get(home):
            ledger.catch_up()
        else:
            ledger = self._ledgers[home] = Ledger(self._settings, home, self._reader)
        if (manifest := ledger.manifests.get(name)) is None:
            return None
        if copy and (copy.stream.lineage, copy.stream.model.steps) == (
            manifest.lineage,
            manifest.step,
        ):
            return copy._replace(checked_at=time.monotonic())
        snapshot = ledger.load(name)
        self._observer.restored("kafka")
        stream = Stream(name, snapshot.model(), manifest.lineage, self._settings)
        return _Copy(stream, snapshot.size, time.monotonic())

    def _make_room(self, size: int) -> None:
        excess = size + sum(copy.size for copy in self._copies.values())
        excess -= (self._settings.memory_mb or 1024) * 2**20
        while excess > 0 and self._copies:
            excess -= self._copies.pop(next(iter(self._copies))).size
