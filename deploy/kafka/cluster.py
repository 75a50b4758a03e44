"""Three Apache Kafka nodes on loopback, as slow as stock ones to notice a dead broker."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from confluent_kafka import ElectionType, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from deploy.kafka.broker import Node
from deploy.processes import LOOPBACK, free_ports, wait_until

NODE_IDS = (1, 2, 3)
CALL_SECONDS = 5
SETTLE_SECONDS = 120

# Enough partitions for every broker to coordinate some groups and some transactions.
PROPERTIES = {
    "offsets.topic.num.partitions": 6,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.num.partitions": 6,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    # As docs/cluster.md advises: a coordinator waits this long to end a commit on a frozen broker.
    "request.timeout.ms": 10_000,
}


class Cluster:
    """A throw-away cluster: `with Cluster() as cluster:` starts it, and at the end removes it.

    `brokers` maps node ids to nodes, each with `stop`, `kill`, `start`, `freeze` and `thaw`. Every
    node is a controller too, so only one may be out at a time. As on stock brokers, a topic has one
    replica unless its creator asks for more.
    """

    def __init__(self, *, properties: Mapping[str, object] = {}) -> None:
        addresses = iter(f"{LOOPBACK}:{port}" for port in free_ports(2 * len(NODE_IDS)))
        controllers = {node: next(addresses) for node in NODE_IDS}
        voters = ",".join(f"{node}@{address}" for node, address in controllers.items())
        self.brokers: dict[int, Node] = {}
        for node, address in zip(NODE_IDS, addresses, strict=True):
            own = {
                "node.id": node,
                "controller.quorum.voters": voters,
                "listeners": f"PLAINTEXT://{address},CONTROLLER://{controllers[node]}",
            }
            self.brokers[node] = Node(address, {**PROPERTIES, **own, **properties})
        self.bootstrap_servers = ",".join(node.bootstrap_servers for node in self.brokers.values())
        self._settings = {"bootstrap.servers": self.bootstrap_servers, "log_level": 0}

    def __enter__(self) -> Self:
        nodes = self.brokers.values()
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(Node.format_storage, nodes))
            for node in nodes:
                node.launch()
            for node in nodes:
                node.wait_until_serving()
            self._create_internal_topics()
            self.wait_in_sync()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.brokers.values():
            node.discard()

    def coordinator_of(self, group: str) -> int:
        """The id of the node that coordinates a consumer group."""

        def coordinator(admin: AdminClient) -> int:
            request = admin.describe_consumer_groups([group], request_timeout=CALL_SECONDS)
            return request[group].result().coordinator.id

        return self._ask(coordinator, f"the coordinator of {group}")

    def wait_in_sync(self) -> None:
        """Returns when all three brokers serve, and every replica of every partition is in sync."""
        self._ask(
            lambda admin: all(len(p.isrs) == len(p.replicas) for p in _partitions(admin)),
            "every replica to be in sync",
        )

    def spread_leaders(self) -> None:
        """A broker that comes back leads nothing. Kafka would see to that within five minutes."""

        def spread(admin: AdminClient) -> bool:
            admin.elect_leaders(ElectionType.PREFERRED).result()
            return all(p.leader == p.replicas[0] for p in _partitions(admin))

        self.wait_in_sync()
        self._ask(spread, "every partition to have its preferred leader")

    def _create_internal_topics(self) -> None:
        """Kafka makes them on first use, which it could not do with a broker out."""
        self.coordinator_of("first-group")
        first = Producer(self._settings | {"transactional.id": "first-producer"})
        first.init_transactions(SETTLE_SECONDS)

    def _ask[T](self, question: Callable[[AdminClient], T | None], what: str) -> T:
        """The first true answer. Each try has a new client, which remembers no old leader."""

        def answer() -> T | None:
            try:
                return question(AdminClient(self._settings))
            except KafkaException, ConnectionError:
                return None

        return wait_until(answer, what, SETTLE_SECONDS, pause=0.3)


def _partitions(admin: AdminClient) -> list[Any]:
    metadata = admin.list_topics(timeout=CALL_SECONDS)
    if len(metadata.brokers) < len(NODE_IDS):
        raise ConnectionError("a broker is out")
    return [p for topic in metadata.topics.values() for p in topic.partitions.values()]
