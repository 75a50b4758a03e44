"""How many copies a topic should have, and how many of them must take each write."""

from collections.abc import Mapping
from typing import NamedTuple

from confluent_kafka import KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    ResourceType,
)

from viewkeel.adapters.kafka.clients import CALL_TIMEOUT
from viewkeel.config import Settings

USUAL_REPLICAS = 3
MIN_IN_SYNC = "min.insync.replicas"


class Replication(NamedTuple):
    # The factors to try, best first. A cluster that takes none of them is not up yet.
    factors: range
    default_in_sync: int = 1
    # Whether the cluster may have a higher default, which could not be read.
    is_guess: bool = False

    def in_sync(self, factor: int) -> int:
        return min(factor, max(in_sync_for(factor), self.default_in_sync))


def in_sync_for(factor: int) -> int:
    """A second copy of each write, as long as one broker may still be lost."""
    return 2 if factor >= USUAL_REPLICAS else 1


def plan_replication(admin: AdminClient, settings: Settings, brokers: list[int]) -> Replication:
    config = _broker_config(admin, brokers[0]) if brokers else {}
    in_sync = int(config.get(MIN_IN_SYNC, 1))
    if given := settings.replication_factor:
        return Replication(range(given, given - 1, -1), in_sync)
    default = int(config.get("default.replication.factor", 1))
    size = max(len(brokers), _announced_size(settings, config))
    fewest = max(min(USUAL_REPLICAS, size), default)
    # Three is always tried: Kafka also places replicas on brokers that are down for the moment.
    factors = range(max(USUAL_REPLICAS, fewest), fewest - 1, -1)
    return Replication(factors, in_sync, is_guess=not config and size > USUAL_REPLICAS)


def _announced_size(settings: Settings, config: Mapping[str, str]) -> int:
    """The brokers to expect. Those of a new cluster that have yet to start are in no metadata."""
    roles = config.get("process.roles", "")
    return max(
        _count(settings.bootstrap_servers or ""),
        _count(config.get("controller.quorum.voters", "")) if "controller" in roles else 1,
        int(config.get("offsets.topic.replication.factor", 1)),
        int(config.get("transaction.state.log.replication.factor", 1)),
    )


def _count(addresses: str) -> int:
    return len(set(addresses.replace(",", " ").split()))


def _broker_config(admin: AdminClient, broker: int) -> dict[str, str]:
    """Empty without the permission to read it."""
    resource = ConfigResource(ResourceType.BROKER, str(broker))
    try:
        entries = admin.describe_configs([resource], request_timeout=CALL_TIMEOUT)[
            resource
        ].result()
    except KafkaException:
        return {}
    return {name: entry.value for name, entry in entries.items() if entry.value}
