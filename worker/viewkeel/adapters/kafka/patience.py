"""How the worker's clients get past a broker that has died or fallen silent."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from confluent_kafka import KafkaException

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.clients import CALL_TIMEOUT

_Answer = TypeVar("_Answer")

# A broker that hangs closes no connection, so only asking shows that the cluster has dropped it.
ALERT_CLIENT: dict[str, Any] = {"topic.metadata.refresh.interval.ms": 3_000}
_ATTEMPT_SECONDS = 2.0
_PAUSE_SECONDS = 0.1


def ask(question: Callable[[float], _Answer]) -> _Answer:
    """In short attempts, since each goes to the broker that led when it began."""
    deadline, timeout = time.monotonic() + CALL_TIMEOUT, _ATTEMPT_SECONDS
    while True:
        try:
            return question(timeout)
        except KafkaException as error:
            if clients.is_permanent(error.args[0]) or time.monotonic() > deadline:
                raise
        time.sleep(_PAUSE_SECONDS)
        # A broker that is only slow, or that enforces a quota, gets its time in the end.
        timeout *= 1.2
