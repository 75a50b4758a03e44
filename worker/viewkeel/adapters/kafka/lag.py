"""Shows how far behind the worker is. Labels never wait for any of this."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.watch import InputWatch
from viewkeel.pipeline.observer import Observer

_INTERVAL_SECONDS = 1.0
# Offsets are sent again this often even if they stand still, since a broker lets them expire.
_REFRESH_SECONDS = 600.0

_log = structlog.get_logger()


class LagMeter(threading.Thread):
    """A thread of its own, so that it still tells the truth when a partition's thread is stuck."""

    def __init__(
        self,
        watch: InputWatch,
        observer: Observer,
        positions: Callable[[], Mapping[int, int | None]],
    ) -> None:
        super().__init__(name="lag", daemon=True)
        self._watch = watch
        self._observer = observer
        self._positions = positions
        self._unknown: set[int] = set()
        self.leaving = threading.Event()
        # Set if the whole worker must stop.
        self.failure: Exception | None = None

    def run(self) -> None:
        try:
            while not self.leaving.wait(_INTERVAL_SECONDS):
                self._measure()
        except Exception as error:
            self.failure = error

    def _known_positions(self) -> dict[int, int]:
        """Until a partition has been taken over, the group's offset stands in."""
        positions = self._positions()
        known = {partition: at for partition, at in positions.items() if at is not None}
        # Most takeovers end before they have been seen twice.
        before, self._unknown = self._unknown, positions.keys() - known.keys()
        slow = before & self._unknown
        return known | (self._watch.group_positions(slow) if slow else {})

    def _measure(self) -> None:
        try:
            self._watch.count_brokers()
            if partitions := self._positions().keys():
                ends = self._watch.find_ends(partitions)
                for partition, position in self._known_positions().items():
                    if partition in ends:
                        self._observer.measured(partition, position, ends[partition])
            self._watch.check()
        except KafkaException as exception:
            if clients.is_permanent(error := exception.args[0]):
                raise clients.RefusedError(error) from None
            _log.warning("the input topic cannot be described", cause=error.str())


class GroupOffsets:
    """Copies committed positions to the consumer group, where lag monitors look for them."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._sent: dict[int, int] = {}
        self._sent_at = self._refreshed_at = 0.0
        self._is_waiting = False

    def send_due(self, member: Consumer, positions: Mapping[int, int]) -> None:
        now = time.monotonic()
        if now - self._refreshed_at >= _REFRESH_SECONDS:
            self._sent, self._refreshed_at = {}, now
        if not self._is_waiting and now - self._sent_at >= _INTERVAL_SECONDS:
            self.send(member, positions)

    def send(self, member: Consumer, positions: Mapping[int, int]) -> None:
        if moved := positions.items() - self._sent.items():
            offsets = [TopicPartition(self._topic, *place) for place in moved]
            with suppress(KafkaException):
                member.commit(offsets=offsets, asynchronous=True)
                self._sent |= moved
                self._sent_at, self._is_waiting = time.monotonic(), True

    def answered(self, error: KafkaError | None, offsets: list[TopicPartition]) -> None:
        self._is_waiting = False
        if error or any(offset.error for offset in offsets):
            self._sent = {}
