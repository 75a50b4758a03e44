"""Checks topics that exist: refuses what would lose data, and warns of what is only weak."""

import logging
from collections.abc import Mapping

from confluent_kafka import KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    ResourceType,
)

from viewkeel.adapters.kafka.cluster.layout import MARKER_RETENTION, POLICY, Kind, essential, tuning
from viewkeel.adapters.kafka.cluster.replication import MIN_IN_SYNC, in_sync_for
from viewkeel.errors import BrokerError

_SMALLEST_MESSAGE_LIMIT = 1_000_000

# Not structlog: where nobody has set that up, as in a user's producer, it prints to stdout.
_log = logging.getLogger("viewkeel")


class ExistingTopic:
    def __init__(self, admin: AdminClient, name: str, kind: Kind, replicas: int) -> None:
        self._admin = admin
        self._name = name
        self._kind: Kind = kind
        self._replicas = replicas
        self._entries: Mapping[str, ConfigEntry] = {}

    def read_config(self) -> str | None:
        """Returns why it cannot be read, if so. Settings that are not known pass every check."""
        resource = ConfigResource(ResourceType.TOPIC, self._name)
        try:
            self._entries = self._admin.describe_configs([resource])[resource].result()
        except KafkaException as error:
            return error.args[0].str()
        return None

    def require_safe(self) -> None:
        for key, wanted in essential(self._kind).items():
            actual = self._value(key, wanted)
            if (key, wanted) == (POLICY, "delete") and "compact" in actual:
                raise BrokerError(
                    f"topic {self._name} is compacted, which would keep one message a stream; "
                    f"it needs {POLICY}=delete"
                )
            # An empty policy deletes nothing, which is as safe.
            if actual != wanted and (wanted, actual) != ("delete", ""):
                raise BrokerError(f"topic {self._name} has {key}={actual}; it needs {wanted}")
        limit = int(self._value("max.message.bytes", _SMALLEST_MESSAGE_LIMIT))
        if limit < _SMALLEST_MESSAGE_LIMIT and self._kind not in ("input", "queries"):
            raise BrokerError(
                f"topic {self._name} needs max.message.bytes of {_SMALLEST_MESSAGE_LIMIT:,}"
            )

    def warn_if_weak(self, replicas: int) -> None:
        in_sync = in_sync_for(self._replicas)
        if self._replicas < replicas:
            _log.warning(
                f"topic {self._name} has a replication factor of {self._replicas}, not {replicas}; "
                "add replicas with kafka-reassign-partitions.sh"
            )
        elif (actual := int(self._value(MIN_IN_SYNC, in_sync))) < in_sync:
            _log.warning(
                f"topic {self._name} has {MIN_IN_SYNC}={actual}, so a write may rest on one "
                f"broker; run: {self._command(MIN_IN_SYNC, in_sync)}"
            )

    def shorten_marker_retention(self) -> None:
        """Only if it is the broker's default: a value on the topic is somebody's choice."""
        wanted = tuning(self._kind).get(MARKER_RETENTION)
        entry = self._entries.get(MARKER_RETENTION)
        if not wanted or not entry or int(self._value(MARKER_RETENTION, 0)) <= int(wanted):
            return
        if ConfigSource(entry.source) == ConfigSource.DYNAMIC_TOPIC_CONFIG:
            return
        change = ConfigEntry(MARKER_RETENTION, wanted, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, self._name, incremental_configs=[change])
        try:
            self._admin.incremental_alter_configs([resource])[resource].result()
            _log.info(f"topic {self._name} now has {MARKER_RETENTION}={wanted}")
        except KafkaException as error:
            _log.warning(
                f"topic {self._name} keeps transaction markers for long, which slows takeovers, "
                f"and viewkeel may not change that ({error.args[0].str()}); "
                f"run: {self._command(MARKER_RETENTION, wanted)}"
            )

    def _value(self, key: str, if_unknown: object) -> str:
        entry = self._entries.get(key)
        return str(if_unknown if entry is None or entry.value is None else entry.value)

    def _command(self, key: str, value: object) -> str:
        return (
            "kafka-configs.sh --bootstrap-server HOSTS --alter "
            f"--topic {self._name} --add-config {key}={value}"
        )
