"""One partition's transactional producer."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.clients import CALL_TIMEOUT
from viewkeel.adapters.kafka.topics import Kind, topic
from viewkeel.config import Settings
from viewkeel.wire.formats import headers_for
from viewkeel.wire.outputs import DeadLetter, Labels, Metrics, Output, StreamEvent, encode_output

_TOPIC_OF: dict[type, Kind] = {
    Labels: "labels",
    Metrics: "metrics",
    StreamEvent: "events",
    DeadLetter: "dead-letter",
}


class Transactor:
    """After any error its owner drops it, and takes the partition over anew.

    That one way back serves a fenced producer, an aborted transaction and an unknown outcome.
    """

    def __init__(self, settings: Settings, source: Kind, partition: int) -> None:
        """Fences the partition's earlier owner, and settles the transaction that it left open."""
        self._settings = settings
        # Not by group: two groups on one prefix must fence each other, since they share the state.
        own = {"transactional.id": f"{topic(settings, source)}-{partition}", "retry.backoff.ms": 10}
        # After librdkafka 2.16 bootstraps anew, sending offsets hangs for ever, timeout or not.
        own["metadata.recovery.strategy"] = "none"
        self._producer = clients.producer(settings, own)
        _retrying(self._producer.init_transactions)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with clients.plain_errors():
            self._producer.begin_transaction()
            yield
            _retrying(self._producer.commit_transaction)

    def send(self, kind: Kind, **message: Any) -> None:
        clients.send(self._producer, topic(self._settings, kind), **message)

    def publish(self, outputs: Iterable[Output]) -> None:
        form = self._settings.output_format
        for output in outputs:
            for value in encode_output(output, form):
                kind = _TOPIC_OF[type(output)]
                self.send(kind, key=output.stream, value=value, headers=headers_for(form))

    def send_position(self, position: TopicPartition, group: Any) -> None:
        _retrying(partial(self._producer.send_offsets_to_transaction, [position], group))

    def flush(self) -> None:
        if self._producer.flush(CALL_TIMEOUT):
            raise clients.failure(
                KafkaError._TIMED_OUT, "the broker did not take the state in time"
            )

    def close(self) -> None:
        """Unsent messages would hold up the producer's end."""
        self._producer.purge(blocking=False)


def _retrying(call: Callable[[float], None]) -> None:
    """These calls resume where they timed out. They have been seen to ignore their timeout."""
    outcome: Future[None] = Future()
    threading.Thread(target=_call_until_deadline, args=(call, outcome), daemon=True).start()
    try:
        outcome.result(3 * CALL_TIMEOUT)
    except TimeoutError:
        raise clients.failure(KafkaError._TIMED_OUT, "a call to the client hangs") from None


def _call_until_deadline(call: Callable[[float], None], outcome: Future[None]) -> None:
    deadline = time.monotonic() + CALL_TIMEOUT
    while not outcome.done():
        try:
            call(CALL_TIMEOUT)
            outcome.set_result(None)
        except Exception as error:
            is_retriable = isinstance(error, KafkaException) and error.args[0].retriable()
            if is_retriable and time.monotonic() < deadline:
                time.sleep(0.05)
            else:
                outcome.set_exception(error)
