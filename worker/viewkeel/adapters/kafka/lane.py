"""The thread that works on one partition, and takes it over anew after any failure."""

import gc
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

import structlog
from confluent_kafka import KafkaError, KafkaException

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.source import Source
from viewkeel.errors import BrokerError, ViewkeelError
from viewkeel.pipeline.base import BaseLoop
from viewkeel.pipeline.observer import Observer

# Given a partition, and whether Kafka rather than the work was to blame for the last failure.
TakeOver = Callable[[int, bool], AbstractContextManager[tuple[Source, BaseLoop]]]

_IDLE_POLL_SECONDS = 0.2
_BUSY_POLL_SECONDS = 0.01
# A fenced worker must learn that it has lost the partition before it would fence the new owner.
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 4.0
_HEALTHY_AFTER_SECONDS = 10.0
_FENCED = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}


class Lane(threading.Thread):
    def __init__(
        self, partition: int, take_over: TakeOver, observer: Observer, previous: "Lane | None"
    ) -> None:
        super().__init__(name=f"partition-{partition}", daemon=True)
        self._partition = partition
        self._take_over = take_over
        self._observer = observer
        self._previous = previous
        self._log = structlog.get_logger().bind(partition=partition)
        self._kafka_error: KafkaError | None = None
        self.leaving = threading.Event()
        self.memory_share = 1.0
        # Set if the whole worker must stop.
        self.failure: Exception | None = None

    def run(self) -> None:
        if self._previous:
            self._previous.join()
            self._previous = None
        pause = _FIRST_PAUSE_SECONDS
        try:
            while not self.leaving.is_set():
                began = time.monotonic()
                self._observer.partition_state(self._partition, "restoring")
                self._attempt()
                # A traceback may hold the old models and clients, and collections are rare.
                gc.collect()
                if time.monotonic() - began > _HEALTHY_AFTER_SECONDS:
                    pause = _FIRST_PAUSE_SECONDS
                self.leaving.wait(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        except Exception as error:
            self.failure = error
        finally:
            self._observer.partition_state(self._partition, "released")

    def _attempt(self) -> None:
        last_error, self._kafka_error = self._kafka_error, None
        try:
            with self._take_over(self._partition, last_error is not None) as (source, loop):
                # Only now, when the takeover has cleared the input of blame for it.
                _stop_if_permanent(last_error)
                self._log.info("partition taken over", position=source.position)
                self._observer.partition_state(self._partition, "working")
                self._work_guarded(source, loop)
        except KafkaException as exception:
            error = self._kafka_error = exception.args[0]
            _stop_if_permanent(last_error and error)
            self._log.warning("returning to the committed state", cause=error.str())
            self._observer.commit_ended("fenced" if error.code() in _FENCED else "aborted", 0)

    def _work_guarded(self, source: Source, loop: BaseLoop) -> None:
        try:
            self._work(source, loop)
        except (KafkaException, ViewkeelError):
            raise
        except Exception:
            self._log.exception("a step failed; returning to the committed state")
        finally:
            loop.release()

    def _work(self, source: Source, loop: BaseLoop) -> None:
        while not self.leaving.is_set():
            self._take_in(source, loop)
            loop.advance(caught_up=source.caught_up)
            loop.tidy(self.memory_share)
            self._observer.backlog(
                self._partition, source.lag, loop.waiting_bytes, loop.resident_streams
            )
            self._observer.partition_turned(self._partition)
        loop.finish()

    def _take_in(self, source: Source, loop: BaseLoop) -> None:
        if delivery := source.poll(
            _BUSY_POLL_SECONDS if loop.waiting_bytes else _IDLE_POLL_SECONDS
        ):
            self._observer.consumed(len(delivery), sum(map(len, filter(None, delivery.values))))
            loop.accept(delivery)
        loop.skip_to(source.position)


def _stop_if_permanent(error: KafkaError | None) -> None:
    if error and clients.is_permanent(error):
        raise BrokerError(f"Kafka refuses the worker: {error.str()}")
