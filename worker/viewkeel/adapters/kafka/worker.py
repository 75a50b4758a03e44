"""The worker's polling thread. It keeps the group membership and starts a lane a partition.

It reads no messages and does no work, so no step, however long, can get the worker evicted.
"""

import gc
import threading
import time
from functools import partial

import structlog
from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from viewkeel.adapters.kafka import clients, takeover
from viewkeel.adapters.kafka.lane import Lane, TakeOver
from viewkeel.adapters.kafka.store.claims import Claims
from viewkeel.adapters.kafka.store.follower import Follower
from viewkeel.adapters.kafka.topics import ACCEPT_HINT, Kind, Topics, topic
from viewkeel.config import Settings
from viewkeel.errors import BrokerError, StateError
from viewkeel.pipeline.observer import Observer

_MEMBERSHIP = {
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 10_000,
    # A member hears of a rebalance only through a heartbeat.
    "heartbeat.interval.ms": 300,
}
_POLL_SECONDS = 0.1
_TOPIC_CHECK_SECONDS = 2.0
# On the way out: how long the partitions are kept for a last commit, and how long lanes get in all.
_HAND_OVER_SECONDS = 1.0
_SHUTDOWN_SECONDS = 20.0
# More than one delivery makes. They hold no cycles, and to look for any doubles the decoding time.
_OBJECTS_PER_COLLECTION = 200_000

_log = structlog.get_logger()


class Worker:
    def __init__(self, settings: Settings, observer: Observer) -> None:
        self._settings = settings
        self._observer = observer
        self._source: Kind = "queries" if settings.read_only else "input"
        self._topics = Topics(settings)
        self._identity = self._topics.prepare(self._source)
        self._description = self._topics.describe(self._source)
        self._checked_at = time.monotonic()
        # The latest lane of each partition that this worker has had.
        self._lanes: dict[int, Lane] = {}
        self._take_over: TakeOver = (
            partial(takeover.to_answer, settings, observer, Follower(settings, observer))
            if settings.read_only
            else partial(takeover.to_learn, settings, observer, Claims(settings), self._identity.id)
        )

    def run(self, stop: threading.Event) -> None:
        gc.freeze()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        member = clients.consumer(self._settings, _MEMBERSHIP, member=True)
        name = topic(self._settings, self._source)
        member.subscribe(
            [name], on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
        )
        _log.info("worker started", topic=name, group=clients.group_of(self._settings))
        try:
            while not stop.is_set():
                self._poll(member)
                self._check_topic()
                for lane in self._owned():
                    if lane.failure:
                        raise lane.failure
        finally:
            for lane in self._lanes.values():
                lane.leaving.set()
            self._await_lanes(_HAND_OVER_SECONDS)
            member.close()
            self._observer.group_joined(False)
            self._await_lanes(_SHUTDOWN_SECONDS)
        _log.info("worker stopped")

    def _poll(self, member: Consumer) -> None:
        event = member.poll(_POLL_SECONDS)
        self._observer.polled()
        if event is not None and (error := event.error()):
            if error.fatal() or clients.is_permanent(error):
                raise BrokerError(f"Kafka refuses the worker: {error.str()}")
            _log.warning("consumer group error", cause=error.str())

    def _check_topic(self) -> None:
        is_due = time.monotonic() - self._checked_at >= _TOPIC_CHECK_SECONDS
        if self._settings.read_only or not is_due or not self._description.done():
            return
        try:
            changed = self._description.result() != self._identity
        except KafkaException as error:
            # A broker that has just restarted may not know the topic yet.
            changed = False
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                _log.warning("the input topic is not there")
        if changed:
            name = topic(self._settings, self._source)
            raise StateError(f"{name} was created again or given more partitions; {ACCEPT_HINT}")
        self._description = self._topics.describe(self._source)
        self._checked_at = time.monotonic()

    def _assigned(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        paused = [TopicPartition(p.topic, p.partition, OFFSET_END) for p in partitions]
        member.incremental_assign(paused)
        member.pause(paused)
        for number in (p.partition for p in partitions):
            # A partition that was added has no state partition yet; the topic check will stop us.
            if number < self._identity.partitions or self._settings.read_only:
                lane = Lane(number, self._take_over, self._observer, self._lanes.get(number))
                self._lanes[number] = lane
                lane.start()
        owned = self._owned()
        for lane in owned:
            lane.memory_share = 1 / len(owned)
        self._observer.group_joined(True)

    def _revoked(self, _member: Consumer, partitions: list[TopicPartition]) -> None:
        """No waiting: a lane that has not committed when the next owner starts is fenced."""
        for partition in partitions:
            if lane := self._lanes.get(partition.partition):
                lane.leaving.set()
                _log.info("partition given up", partition=partition.partition)

    def _lost(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        self._observer.group_joined(False)
        self._revoked(member, partitions)

    def _owned(self) -> list[Lane]:
        return [lane for lane in self._lanes.values() if not lane.leaving.is_set()]

    def _await_lanes(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for lane in self._lanes.values():
            lane.join(max(0.0, deadline - time.monotonic()))
