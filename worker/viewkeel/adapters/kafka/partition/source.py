"""Reads one input partition. Its small prefetch buffer is the worker's back-pressure."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.partition.fetch_size import FetchSize
from viewkeel.adapters.kafka.patience import BULK_CLIENT, Patience
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.adapters.kafka.watch import InputWatch
from viewkeel.config import Settings
from viewkeel.pipeline.intake import Delivery

_MOST_MESSAGES = 8192
_GATHER_SECONDS = 0.002
# Unread offsets that bring nothing for this long are in some producer's open transaction.
_SILENCE_SECONDS = 1.0
_CONFIG = BULK_CLIENT | {"auto.offset.reset": "error", "enable.partition.eof": True}


class Source:
    def __init__(
        self, settings: Settings, watch: InputWatch, partition: int, buffer_bytes: int
    ) -> None:
        self.topic, self.partition = watch.topic, partition
        self._settings = settings
        self._watch = watch
        self._patience = Patience(watch.departures)
        # With larger deliveries, the allocator gives memory back and must fault it in again.
        self._delivery_bytes = buffer_bytes // 2
        self._fetch_size = FetchSize(buffer_bytes, watch.identity.partitions)
        self._consumer = self._new_consumer()
        self._silence = self._starved_since = 0.0
        self._read_at = time.monotonic()
        self._end = 0
        self.position = 0

    @property
    def topic_id(self) -> str:
        return self._watch.identity.id

    def group_position(self) -> int | None:
        """What the consumer group has on record, if anything."""
        (found,) = self._patience.ask(
            lambda timeout: self._consumer.committed([self._at(0)], timeout)
        )
        if found.error:
            raise KafkaException(found.error)
        return found.offset if found.offset >= 0 else None

    def bounds(self) -> tuple[int, int]:
        """The partition's first offset, and the one after its last."""

        def question(timeout: float) -> tuple[int, int]:
            # Or a client that once heard of no leader would not ask for one again.
            self._consumer.list_topics(self.topic, timeout)
            return self._consumer.get_watermark_offsets(self._at(0), timeout)

        low, self._end = self._patience.ask(question)
        self._read_at = time.monotonic()
        return low, self._end

    def start(self, position: int) -> None:
        self.position = position
        self._consumer.assign([self._at(position)])

    def poll(self, timeout: float, most_bytes: int) -> Delivery | None:
        if self._fetch_size.wanted != self._fetch_size.size:
            self._resize_fetches()
        first = self._consumer.poll(timeout)
        if first is None:
            self._silence += timeout
            if self._watch.ends.get(self.partition, 0) > self.position:
                self._starved_since = self._starved_since or time.monotonic()
                self._patience.require(self._starved_since)
            return None
        self._silence = self._starved_since = 0.0
        gather = _GATHER_SECONDS if self._lag <= 1 else 0
        most = min(min(self._delivery_bytes, most_bytes) // (len(first) + 1), _MOST_MESSAGES)
        messages: list[Any] = [first, *self._consumer.consume(most, gather)]
        self._read_at = time.monotonic()
        if any(map(Message.error, messages)):
            messages = [message for message in messages if self._is_record(message)]
        if not messages:
            return None
        self.position = max(self.position, messages[-1].offset() + 1)
        self._end = max(
            self._end, self._consumer.get_watermark_offsets(self._at(0), cached=True)[1]
        )
        self._fetch_size.delivered(is_starved=len(messages) <= most and self._lag > 1)
        return _delivery_of(messages)

    @property
    def caught_up(self) -> bool:
        # One offset may be a transaction's marker.
        return self._lag <= 1 or self._silence >= _SILENCE_SECONDS

    def confirm(self) -> None:
        """Before a commit: raise unless all that was read came from the topic as it began."""
        self._watch.confirm(self._read_at)

    def send_position(self, transactor: Transactor, position: int) -> None:
        """This consumer is no member of the group: fencing rests on the transactional id."""
        transactor.send_position(self._at(position), self._consumer.consumer_group_metadata())

    def close(self) -> None:
        self._consumer.close()

    @property
    def _lag(self) -> int:
        return self._end - self.position

    def _new_consumer(self) -> Consumer:
        return clients.consumer(self._settings, _CONFIG | self._fetch_size.config)

    def _resize_fetches(self) -> None:
        """What the old client had prefetched goes with it, and is read again."""
        self._fetch_size = self._fetch_size.successor()
        old, self._consumer = self._consumer, self._new_consumer()
        old.close()
        self.start(self.position)

    def _at(self, offset: int) -> TopicPartition:
        return TopicPartition(self.topic, self.partition, offset)

    def _is_record(self, message: Message) -> bool:
        error = message.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        if error:
            self.position = max(self.position, message.offset() or 0)
        return not error


def _delivery_of(messages: list[Any]) -> Delivery:
    # Unbound methods, mapped: the cheapest way through many thousands of messages.
    columns: list[Any] = [Message.key, Message.value, clients.headers_of, Message.offset]
    keys, values, headers, offsets = ([*map(column, messages)] for column in columns)
    produced_at = partial(_produced_at, messages, offsets)
    return Delivery(keys, values, headers, offsets, produced_at(offsets[0]), produced_at)


def _produced_at(messages: list[Any], offsets: Sequence[int], offset: int) -> float:
    return messages[bisect_left(offsets, offset)].timestamp()[1] / 1000
