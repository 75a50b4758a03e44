"""The bytes of models and waiting rows that all of a worker's partitions hold together."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from viewkeel.config import Settings

# A step's temporary arrays are not counted. Instead, one step may run for each of so many bytes.
_BYTES_A_STEP = 256 * 2**20
_FEWEST_STEPS = 2
_WAIT_SECONDS = 0.05
# The partitions that hold the most give way first, but one of them may be deep in a long step.
_URGENT_AFTER_SECONDS = 1.0


def budget_bytes(settings: Settings) -> int:
    """A worker sets `memory_mb` as it starts. A replay has one stream, and needs no budget."""
    return (settings.memory_mb or settings.max_waiting_mb) * 2**20


def waiting_limit(settings: Settings) -> int:
    """The bytes of rows that may wait in one stream."""
    return min(budget_bytes(settings), settings.max_waiting_mb * 2**20)


class Budget:
    """Whatever is committed can leave memory, so the sum of all streams never matters.

    Only a partition that is alone in memory may go past the limit.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.steps = threading.BoundedSemaphore(max(_FEWEST_STEPS, limit // _BYTES_A_STEP))
        self._held: dict[int, int] = {}
        # The partitions that wait for room, in order: the bytes that each wants, and since when.
        self._queue: dict[int, tuple[int, float]] = {}
        self._changed = threading.Condition()

    def hold(self, partition: int, size: int) -> None:
        with self._changed:
            if size:
                self._held[partition] = size
            else:
                self._held.pop(partition, None)
            self._changed.notify_all()

    def reserve(self, partition: int, size: int, give_way: Callable[[], None]) -> None:
        """Wait until so much more fits. Meanwhile the partition does `give_way`, as all do."""
        with self._queued(partition, size):
            while not self._grant(partition, size, 0):
                give_way()
                if self._grant(partition, size, _WAIT_SECONDS):
                    return

    def must_give_way(self, partition: int, *, has_one_stream: bool) -> bool:
        with self._changed:
            claims = dict(self._held)
            first, (size, since) = next(iter(self._queue.items()), (partition, (0, float("inf"))))
            if partition not in claims or sum(claims.values()) + size <= self.limit:
                return False
            if len(claims) == 1:
                return bool(size) or not has_one_stream
            if first in claims:
                claims[first] += size
            is_urgent = time.monotonic() - since > _URGENT_AFTER_SECONDS
            return is_urgent or claims[partition] * len(claims) >= sum(claims.values())

    @contextmanager
    def _queued(self, partition: int, size: int) -> Iterator[None]:
        with self._changed:
            self._queue[partition] = (size, time.monotonic())
        try:
            yield
        finally:
            with self._changed:
                del self._queue[partition]
                self._changed.notify_all()

    def _grant(self, partition: int, size: int, timeout: float) -> bool:
        def fits() -> bool:
            is_next = next(iter(self._queue)) == partition
            return is_next and (not self._held or sum(self._held.values()) + size <= self.limit)

        with self._changed:
            if granted := self._changed.wait_for(fits, timeout):
                self._held[partition] = self._held.get(partition, 0) + size
            return granted
