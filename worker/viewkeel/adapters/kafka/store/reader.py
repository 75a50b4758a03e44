"""Reads a known stretch of one of the worker's own topics."""

import time
from collections.abc import Iterator, Sequence

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.clients import CALL_TIMEOUT
from viewkeel.config import Settings

# Up to this many unwanted messages are read through; past more, seeking is cheaper.
_READ_THROUGH = 64
_CONFIG = {
    "enable.partition.eof": True,
    # The end of a partition shows only when a fetch comes back empty.
    "fetch.wait.max.ms": 5,
    "max.partition.fetch.bytes": 2 * 2**20,
    "queued.max.messages.kbytes": 4 * 1024,
}


class TopicReader:
    def __init__(self, settings: Settings) -> None:
        self._consumer = clients.consumer(settings, _CONFIG)

    def end_of(self, topic: str, partition: int) -> int:
        """The offset before which every transaction is settled."""
        return self._consumer.get_watermark_offsets(TopicPartition(topic, partition), CALL_TIMEOUT)[
            1
        ]

    def between(self, topic: str, partition: int, start: int, end: int) -> Iterator[Message]:
        """The committed messages from `start` up to `end`. Markers and compaction leave gaps."""
        if start >= end:
            return
        self._consumer.assign([TopicPartition(topic, partition, start)])
        try:
            while True:
                message = self._next()
                offset = message.offset() or 0
                if offset >= end:
                    return
                if not message.error():
                    yield message
                    if offset + 1 == end:
                        return
        finally:
            self._consumer.unassign()

    def values_at(self, topic: str, partition: int, offsets: Sequence[int]) -> list[bytes]:
        """Those that are still there."""
        wanted, end = set(offsets), self.end_of(topic, partition)
        return [
            message.value() or b""
            for first, last in _runs(sorted(wanted))
            for message in self.between(topic, partition, first, min(end, last + 1))
            if message.offset() in wanted
        ]

    def close(self) -> None:
        self._consumer.close()

    def _next(self) -> Message:
        """A message, or the mark of the partition's end."""
        deadline = time.monotonic() + CALL_TIMEOUT
        while (message := self._consumer.poll(1.0)) is None:
            if time.monotonic() > deadline:
                raise clients.failure(KafkaError._TIMED_OUT, "the broker sent no state in time")
        if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        return message


def _runs(offsets: list[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for offset in offsets:
        if runs and offset - runs[-1][1] <= _READ_THROUGH:
            runs[-1][1] = offset
        else:
            runs.append([offset, offset])
    return runs
