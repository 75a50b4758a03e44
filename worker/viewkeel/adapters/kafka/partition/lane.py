"""The thread that works on one partition, and takes it over anew after any failure."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import structlog
from confluent_kafka import KafkaError, KafkaException

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.partition.source import Source
from viewkeel.errors import ViewkeelError
from viewkeel.pipeline.base import BaseLoop
from viewkeel.pipeline.commits.pace import Pace
from viewkeel.pipeline.newcomers import KEY_ADVICE
from viewkeel.pipeline.observer import Holdings, Observer

_IDLE_POLL_SECONDS = 0.2
_BUSY_POLL_SECONDS = 0.01
# A fenced worker must learn that it has lost the partition before it would fence the new owner.
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 4.0
_HEALTHY_AFTER_SECONDS = 10.0
_MANY_FENCINGS, _RECENT_SECONDS = 3, 120.0
_FENCED = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}


@dataclass
class Tenure:
    """What a lane remembers from one takeover of its partition to the next."""

    partition: int
    pace: Pace = field(default_factory=Pace)
    has_worked: bool = False
    # What ended the last attempt, if Kafka rather than the work was to blame.
    last_error: KafkaError | None = None
    fenced_at: deque[float] = field(default_factory=lambda: deque(maxlen=_MANY_FENCINGS))

    @property
    def keeps_being_fenced(self) -> bool:
        """A rebalance or a freeze does that once or twice."""
        return (
            sum(time.monotonic() - at < _RECENT_SECONDS for at in self.fenced_at) >= _MANY_FENCINGS
        )


TakeOver = Callable[[Tenure], AbstractContextManager[tuple[Source, BaseLoop]]]


class Lane(threading.Thread):
    def __init__(
        self, partition: int, take_over: TakeOver, observer: Observer, previous: Lane | None
    ) -> None:
        super().__init__(name=f"partition-{partition}", daemon=True)
        self.partition = partition
        self._tenure = Tenure(partition)
        self._take_over = take_over
        self._observer = observer
        self._previous = previous
        self._log = structlog.get_logger().bind(partition=partition)
        self._kafka_error: KafkaError | None = None
        self._reported = Holdings({})
        self.leaving = threading.Event()
        # While the worker is out of its group, the lane works on until another fences it.
        self.is_orphan = False
        self._adopting = threading.Lock()
        # How far the partition is committed, once that is known.
        self.position: int | None = None
        # Set if the whole worker must stop.
        self.failure: Exception | None = None

    def adopt(self) -> bool:
        """The group has given the worker this partition again. False if the lane has left."""
        with self._adopting:
            self.is_orphan = False
            return not self.leaving.is_set()

    def run(self) -> None:
        if self._previous:
            self._previous.join()
            self._previous = None
        pause = _FIRST_PAUSE_SECONDS
        try:
            while not self.leaving.is_set():
                began = time.monotonic()
                self._observer.partition_state(self.partition, "restoring")
                self._attempt()
                is_outage = self._kafka_error and self._kafka_error.code() not in _FENCED
                if is_outage or time.monotonic() - began > _HEALTHY_AFTER_SECONDS:
                    pause = _FIRST_PAUSE_SECONDS
                self.leaving.wait(pause)
                with self._adopting:
                    if self.is_orphan and not is_outage:
                        self.leaving.set()
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        except Exception as error:
            self.failure = error
        finally:
            self._observer.partition_state(self.partition, "released")

    def _attempt(self) -> None:
        last_error, self._kafka_error = self._kafka_error, None
        self._tenure.last_error = last_error
        try:
            with self._take_over(self._tenure) as (source, loop):
                # Only now, when the takeover has cleared the input of blame for it.
                _stop_if_permanent(last_error)
                self._tenure.has_worked = True
                self._log.info("partition taken over", position=source.position)
                self._report(loop)
                self._observer.partition_state(self.partition, "working")
                self._work_guarded(source, loop)
        except KafkaException as exception:
            error = self._kafka_error = exception.args[0]
            _stop_if_permanent(last_error and error)
            self._log.warning("returning to the committed state", cause=error.str())
            if is_fenced := error.code() in _FENCED:
                self._tenure.fenced_at.append(time.monotonic())
            self._observer.commit_ended(self.partition, "fenced" if is_fenced else "aborted", 0)
            self._observer.partition_state(self.partition, "restoring")

    def _work_guarded(self, source: Source, loop: BaseLoop) -> None:
        try:
            self._work(source, loop)
        except KafkaException, ViewkeelError:
            raise
        except Exception:
            self._log.exception("a step failed; returning to the committed state")

    def _work(self, source: Source, loop: BaseLoop) -> None:
        while not self.leaving.is_set():
            self._take_in(source, loop)
            loop.advance(caught_up=source.caught_up)
            loop.tidy()
            self._report(loop)
            self._observer.partition_turned(self.partition)
        loop.finish()
        self.position = loop.committed_position

    def _take_in(self, source: Source, loop: BaseLoop) -> None:
        timeout = _BUSY_POLL_SECONDS if self._reported.waiting_bytes else _IDLE_POLL_SECONDS
        if delivery := source.poll(timeout, self._tenure.pace.commit_bytes):
            self._observer.consumed(len(delivery), sum(map(len, filter(None, delivery.values))))
            loop.accept(delivery)
        loop.skip_to(source.position)

    def _report(self, loop: BaseLoop) -> None:
        self.position, now, before = loop.committed_position, loop.holdings, self._reported
        self._observer.holding(self.partition, now)
        if now.set_aside != before.set_aside:
            for stream, cause in now.set_aside.items() - before.set_aside.items():
                self._log.error("stream set aside", stream=stream, cause=cause)
        if now.look_keyed_by_item and not before.look_keyed_by_item:
            self._log.warning("messages seem to be keyed by item id", remedy=KEY_ADVICE)
        self._reported = now._replace(set_aside=dict(now.set_aside))


def _stop_if_permanent(error: KafkaError | None) -> None:
    if error and clients.is_permanent(error):
        raise clients.RefusedError(error)
