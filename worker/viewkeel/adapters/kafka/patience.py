"""How the worker's clients get past a broker that has died or fallen silent.

A broker that hangs closes no connection, and looks just like a slow link or a quota. Clients that
move little data simply time out soon. The others wait long, unless a broker has left the cluster.
"""

import time
from collections.abc import Callable, Set
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.clients import CALL_TIMEOUT

BULK_CLIENT: dict[str, Any] = {
    "topic.metadata.refresh.interval.ms": 2_000,
    # Or asking would bring back a deleted topic, with the broker's settings.
    "allow.auto.create.topics": False,
    # By default it would shrink with the interval, and topics would be forgotten in an outage.
    "metadata.max.age.ms": 900_000,
    "socket.connection.setup.timeout.ms": 5_000,
}
LIGHT_CLIENT = BULK_CLIENT | {"socket.timeout.ms": 5_000}

_ATTEMPT_SECONDS = 1.0
_PAUSE_SECONDS = 0.1
# After a broker has left: how long a client gets to move on, and by when it surely has.
_GRACE_SECONDS, _SETTLED_SECONDS = 3.0, 90.0


class Departures:
    """When a broker last left the cluster."""

    def __init__(self) -> None:
        self.latest = -float("inf")
        self._brokers: Set[int] = frozenset()

    def note(self, brokers: Set[int]) -> None:
        if self._brokers - brokers:
            self.latest = time.monotonic()
        self._brokers = brokers


class Patience:
    """With clients that are made from now on."""

    def __init__(self, departures: Departures | None = None) -> None:
        self._departures = departures or Departures()
        self._made_at = time.monotonic()

    def require(self, waiting_since: float) -> None:
        """Raise if a client is likely to be waiting for a broker that is gone."""
        left_at = self._departures.latest
        is_suspect = self._made_at < left_at and waiting_since < left_at + _SETTLED_SECONDS
        if is_suspect and time.monotonic() > max(left_at, waiting_since) + _GRACE_SECONDS:
            raise clients.failure(KafkaError._TRANSPORT, "a broker has left the cluster")

    def ask[Answer](self, question: Callable[[float], Answer]) -> Answer:
        """In short attempts, since each goes to the broker that led when it began."""
        began, timeout = time.monotonic(), _ATTEMPT_SECONDS
        while True:
            try:
                return question(timeout)
            except KafkaException as error:
                if clients.is_permanent(error.args[0]) or time.monotonic() > began + CALL_TIMEOUT:
                    raise
            self.require(began)
            time.sleep(_PAUSE_SECONDS)
            # A broker that is only slow gets its time in the end.
            timeout = max(timeout, (time.monotonic() - began) / 4)
