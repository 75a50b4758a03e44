"""Reads one input partition. Its small prefetch buffer is the worker's back-pressure."""

import time

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.clients import CALL_TIMEOUT
from viewkeel.adapters.kafka.topics import ACCEPT_HINT
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.config import Settings
from viewkeel.errors import StateError
from viewkeel.pipeline.intake import Delivery

_MOST_MESSAGES = 8192
_GATHER_SECONDS = 0.002
# Unread offsets that bring nothing for this long are in some producer's open transaction.
_SILENCE_SECONDS = 0.25


class Source:
    def __init__(self, settings: Settings, topic: str, partition: int) -> None:
        self.topic, self.partition = topic, partition
        self._accept_change = settings.accept_input_change
        own = {"auto.offset.reset": "error", "enable.partition.eof": True}
        self._consumer = clients.consumer(settings, own)
        self._heard_at = time.monotonic()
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
        self._heard_at = time.monotonic()
        return self.position

    def require_accepted(self, change: str) -> None:
        if not self._accept_change:
            raise StateError(f"partition {self.partition} of {self.topic} {change}; {ACCEPT_HINT}")

    def poll(self, timeout: float) -> Delivery | None:
        first = self._consumer.poll(timeout)
        if first is None:
            return None
        messages = [first, *self._consumer.consume(_MOST_MESSAGES, _GATHER_SECONDS)]
        if any(map(Message.error, messages)):
            messages = [message for message in messages if self._is_record(message)]
        if not messages:
            return None
        self._heard_at = time.monotonic()
        # Unbound methods, mapped: the cheapest way through many thousands of messages.
        columns = (Message.key, Message.value, Message.headers, Message.offset)
        keys, values, headers, offsets = ([*map(column, messages)] for column in columns)
        delivery = Delivery(keys, values, headers, offsets, messages[0].timestamp()[1] / 1000)  # type: ignore[arg-type]
        self.position = max(self.position, delivery.offsets[-1] + 1)
        return delivery

    @property
    def lag(self) -> int:
        _, high = self._consumer.get_watermark_offsets(self._at(0), cached=True)
        return max(0, high - self.position)

    @property
    def caught_up(self) -> bool:
        # One offset may be a transaction's marker.
        return self.lag <= 1 or time.monotonic() - self._heard_at > _SILENCE_SECONDS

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
