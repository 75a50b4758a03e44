"""Reads one input partition. Its small prefetch buffer is the worker's back-pressure."""

from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.clients import CALL_TIMEOUT
from viewkeel.adapters.kafka.topics import ACCEPT_HINT
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.config import Settings
from viewkeel.errors import StateError
from viewkeel.pipeline.intake import Delivery

_MOST_MESSAGES = 8192
# With larger deliveries, the allocator gives memory back and has to fault it in again each time.
_DELIVERY_BYTES = 16 * 2**20
_GATHER_SECONDS = 0.002
# Unread offsets that bring nothing for this long are in some producer's open transaction.
_SILENCE_SECONDS = 1.0


class Source:
    def __init__(self, settings: Settings, topic: str, partition: int) -> None:
        self.topic, self.partition = topic, partition
        self._accept_change = settings.accept_input_change
        own = {"auto.offset.reset": "error", "enable.partition.eof": True}
        self._consumer = clients.consumer(settings, own)
        self._silence = 0.0
        self._end = 0
        self.position = 0

    def group_position(self) -> int | None:
        """What the consumer group has on record, if anything."""
        (found,) = self._consumer.committed([self._at(0)], CALL_TIMEOUT)
        if found.error:
            raise KafkaException(found.error)
        return found.offset if found.offset >= 0 else None

    def start(self, position: int | None) -> int:
        """Read from this offset, or from the beginning. Returns where that is."""
        low, high = self._consumer.get_watermark_offsets(self._at(0), CALL_TIMEOUT)
        if position is not None and position < low:
            self.require_accepted(f"has lost offsets {position} to {low - 1} before they were read")
        elif position is not None and position > high:
            self.require_accepted(f"ends at offset {high}, but was read up to {position}")
        self.position = low if position is None else min(max(position, low), high)
        self._consumer.assign([self._at(self.position)])
        self._end = high
        return self.position

    def require_accepted(self, change: str) -> None:
        if not self._accept_change:
            raise StateError(f"partition {self.partition} of {self.topic} {change}; {ACCEPT_HINT}")

    def poll(self, timeout: float) -> Delivery | None:
        first = self._consumer.poll(timeout)
        if first is None:
            self._silence += timeout
            return None
        self._silence = 0.0
        gather = _GATHER_SECONDS if self.lag <= 1 else 0
        most = min(_DELIVERY_BYTES // (len(first) + 1), _MOST_MESSAGES)
        messages: list[Any] = [first, *self._consumer.consume(most, gather)]
        if any(map(Message.error, messages)):
            messages = [message for message in messages if self._is_record(message)]
        if not messages:
            return None
        self.position = max(self.position, messages[-1].offset() + 1)
        self._end = max(
            self._end, self._consumer.get_watermark_offsets(self._at(0), cached=True)[1]
        )
        return _delivery_of(messages)

    @property
    def lag(self) -> int:
        return max(0, self._end - self.position)

    @property
    def caught_up(self) -> bool:
        # One offset may be a transaction's marker.
        return self.lag <= 1 or self._silence >= _SILENCE_SECONDS

    def send_position(self, transactor: Transactor, position: int) -> None:
        """This consumer is no member of the group: fencing rests on the transactional id."""
        transactor.send_position(self._at(position), self._consumer.consumer_group_metadata())

    def close(self) -> None:
        self._consumer.close()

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
    return Delivery(keys, values, headers, offsets, messages[0].timestamp()[1] / 1000)
