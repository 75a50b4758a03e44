"""The topics' names and settings: create those that are missing, and check those that exist."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import structlog
from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.clients import CALL_TIMEOUT
from viewkeel.config import Settings
from viewkeel.errors import BrokerError, StateError

Kind = Literal[
    "input", "queries", "labels", "metrics", "events", "dead-letter", "commits", "state", "claims"
]

ACCEPT_HINT = (
    "to go on from what is there now, with the models kept, run once with --accept-input-change"
)

_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.ms": "600000",
    "min.cleanable.dirty.ratio": "0.2",
}
_CONFIGS: dict[Kind, dict[str, str]] = {
    "labels": {},
    "metrics": {},
    "events": {},
    "dead-letter": {},
    # Small segments, since a takeover reads all that is not yet compacted.
    "commits": _COMPACTED | {"segment.bytes": str(8 * 2**20)},
    "state": _COMPACTED | {"segment.bytes": str(128 * 2**20), "delete.retention.ms": "600000"},
    "claims": {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"},
}
# An existing topic that differs in these would lose state.
_ESSENTIAL = ("cleanup.policy", "retention.ms", "retention.bytes")
_SMALLEST_MESSAGE_LIMIT = 1_000_000
_CONNECT_SECONDS = 15.0
# The all-zero UUID is what a broker gives that keeps no topic ids. Commit records may hold it.
_ABSENT_IDS = ("", "AAAAAAAAAAAAAAAAAAAAAA")

_log = structlog.get_logger()


class TopicIdentity(NamedTuple):
    # Empty if the broker gives none. Compare ids with `same_topic`.
    id: str
    partitions: int


def same_topic(a: str, b: str) -> bool:
    """Whether these may be ids of one topic: an absent id is no evidence of a change."""
    return a == b or a in _ABSENT_IDS or b in _ABSENT_IDS


def topic(settings: Settings, kind: Kind) -> str:
    return f"{settings.topic_prefix}.{kind}"


class Topics:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._errors: dict[int, KafkaError] = {}
        self._admin = clients.admin(
            settings, lambda error: self._errors.update({error.code(): error})
        )

    def partition_counts(self) -> dict[str, int]:
        """Of every topic. Being the first call, this is where a wrong address or login shows."""
        deadline = time.monotonic() + _CONNECT_SECONDS
        while True:
            try:
                found = self._admin.list_topics(timeout=1).topics
                return {name: len(t.partitions) for name, t in found.items() if not t.error}
            except KafkaException as error:
                self._admin.poll(0)
                refusal = next(filter(clients.is_permanent, self._errors.values()), None)
                if refusal or time.monotonic() > deadline:
                    cause = refusal or next(iter(self._errors.values()), error.args[0])
                    servers = self._settings.bootstrap_servers
                    raise BrokerError(f"cannot use Kafka at {servers}: {cause.str()}") from None

    def ensure(self, configs: Mapping[Kind, Mapping[str, str]], partitions: int) -> dict[str, int]:
        """Create those of these topics that are missing. Returns all partition counts."""
        wanted = {topic(self._settings, kind): kind for kind in configs}
        deadline = time.monotonic() + CALL_TIMEOUT
        while missing := wanted.keys() - (counts := self.partition_counts()).keys():
            if time.monotonic() > deadline:
                raise BrokerError(f"topic {min(missing)} was created, but does not show")
            requests = [
                NewTopic(name, 1 if kind == "claims" else partitions, config=dict(configs[kind]))
                for name, kind in wanted.items()
                if name in missing
            ]
            for name, result in self._admin.create_topics(requests).items():
                with _explaining(f"create topic {name}", KafkaError.TOPIC_ALREADY_EXISTS):
                    result.result()
        return counts

    def prepare(self, source: Kind) -> TopicIdentity:
        """Make all that a worker reading `source` needs fit for use."""
        settings = self._settings
        counts = self.ensure({"input": {}, source: {}}, settings.partitions)
        partitions = counts[topic(settings, "input")]
        counts = self.ensure(_CONFIGS, partitions)
        self._check_configs()
        for kind in ("commits", "state"):
            name = topic(settings, kind)
            self._match_partitions(name, counts[name], partitions)
        with _explaining(f"describe topic {topic(settings, source)}"):
            return self.describe(source).result()

    def describe(self, kind: Kind) -> "PendingIdentity":
        name = topic(self._settings, kind)
        self._admin.poll(0)
        request = self._admin.describe_topics(TopicCollection([name]), request_timeout=CALL_TIMEOUT)
        return PendingIdentity(request[name])

    def _match_partitions(self, name: str, have: int, partitions: int) -> None:
        difference = (
            f"{topic(self._settings, 'input')} has {partitions} partitions, but {name} has {have}"
        )
        if have > partitions:
            raise StateError(f"{difference}; add partitions to the input topic until they match")
        if have < partitions and not self._settings.accept_input_change:
            raise StateError(f"{difference}; {ACCEPT_HINT}")
        if have < partitions:
            with _explaining(f"add partitions to {name}", KafkaError.INVALID_PARTITIONS):
                self._admin.create_partitions([NewPartitions(name, partitions)])[name].result()

    def _check_configs(self) -> None:
        wanted = {topic(self._settings, kind): config for kind, config in _CONFIGS.items()}
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in wanted]
        for resource, result in self._admin.describe_configs(resources).items():
            try:
                actual = {name: entry.value for name, entry in result.result().items()}
            except KafkaException as error:
                _log.warning("topic not checked", topic=resource.name, cause=error.args[0].str())
                continue
            _require_config(resource.name, actual, wanted[resource.name])


class PendingIdentity:
    def __init__(self, future: Any) -> None:
        self._future = future

    def done(self) -> bool:
        return self._future.done()

    def result(self) -> TopicIdentity:
        description = self._future.result()
        id_ = str(description.topic_id or "")
        return TopicIdentity("" if id_ in _ABSENT_IDS else id_, len(description.partitions))


def _require_config(name: str, actual: Mapping[str, str], wanted: Mapping[str, str]) -> None:
    for key in _ESSENTIAL:
        if key in wanted and actual.get(key) != wanted[key]:
            raise BrokerError(f"topic {name} has {key}={actual.get(key)}; it needs {wanted[key]}")
    if not wanted and "compact" in actual.get("cleanup.policy", ""):
        raise BrokerError(f"topic {name} is compacted, which would keep one message a stream")
    if int(actual.get("max.message.bytes", _SMALLEST_MESSAGE_LIMIT)) < _SMALLEST_MESSAGE_LIMIT:
        raise BrokerError(f"topic {name} needs max.message.bytes of {_SMALLEST_MESSAGE_LIMIT:,}")


@contextmanager
def _explaining(action: str, harmless: int | None = None) -> Iterator[None]:
    """`harmless` is the error that means that another worker got there first."""
    try:
        yield
    except KafkaException as error:
        if error.args[0].code() != harmless:
            raise BrokerError(f"cannot {action}: {error.args[0].str()}") from None
