"""A node of Apache Kafka on loopback, run from its Maven Central jars."""

import fcntl
import hashlib
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from deploy.processes import LOOPBACK, ROOT, Process, free_port

POM = Path(__file__).with_name("pom.xml")
CACHE = ROOT / ".cache" / "kafka"
PROGRAMS = ("java", "mvn")
CLUSTER_ID = "viewkeel-local-kafka-A"
STARTED = "Kafka Server started"

SASL_USER = "viewkeel"
SASL_PASSWORD = "local-test-password"

# One compiler tier and one collector thread leave the cores to the programs under test.
JVM_FLAGS = (
    "-Xms256m",
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)

NODE_PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": (
        "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT"
    ),
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1_000,
    "group.consumer.min.session.timeout.ms": 1_000,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.heartbeat.interval.ms": 500,
    "log.cleaner.backoff.ms": 1_000,
    "log.cleaner.dedupe.buffer.size": 8 * 2**20,
    "log.initial.task.delay.ms": 1_000,
    "log.retention.check.interval.ms": 1_000,
    "num.network.threads": 2,
    "num.io.threads": 2,
    "background.threads": 2,
}
# For a node that is the whole cluster.
PROPERTIES = {
    "node.id": 1,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1_000,
    # A killed broker cannot register again until its old session has lapsed.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4_000,
}


def fetch_jars() -> Path:
    """The folder of Kafka's jars, which Maven fills once for each version of pom.xml."""
    if absent := [program for program in PROGRAMS if not shutil.which(program)]:
        raise SystemExit(f"A local Kafka needs Java 25 and Maven; {absent[0]} is not on the PATH.")
    jars = CACHE / hashlib.sha256(POM.read_bytes()).hexdigest()[:12]
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            partial = jars.with_suffix(".partial")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", POM, *goal], check=True)
            partial.rename(jars)
    return jars


class Node(Process):
    """One Kafka process: `with` starts it on new storage, and at the end removes its data.

    In between, `stop` or `kill` and then `start` bring it back on the same ports and data.
    """

    def __init__(self, bootstrap_servers: str, properties: Mapping[str, object]) -> None:
        self.bootstrap_servers = bootstrap_servers
        self._java = ["java", *JVM_FLAGS, "-cp", f"{fetch_jars()}/*"]
        self.folder = Path(tempfile.mkdtemp(prefix="viewkeel-kafka-"))
        self.config_path = self.folder / "server.properties"
        settings = {**NODE_PROPERTIES, "log.dirs": self.folder / "data", **properties}
        self.config_path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        super().__init__([*self._java, "kafka.Kafka", self.config_path], self.folder / "kafka.log")

    def format_storage(self) -> None:
        tool = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", str(self.config_path)]
        subprocess.run([*self._java, *tool], check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        """Returns when the node serves clients."""
        self.launch()
        self.wait_until_serving()

    def launch(self) -> None:
        """Start without waiting, as nodes that need each other for a quorum must."""
        self.log_path.touch()
        self._earlier_starts = self.log().count(STARTED)
        super().start()

    def wait_until_serving(self) -> None:
        self.wait_for(
            lambda: self.log().count(STARTED) > self._earlier_starts, "Kafka started", 180
        )

    def discard(self) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    def __enter__(self) -> Self:
        try:
            self.format_storage()
            self.start()
        except BaseException:
            self.discard()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


class Broker(Node):
    """A throw-away Kafka of one node: `with Broker() as broker:`.

    With `sasl`, a second listener takes the login in `sasl_settings`.
    """

    def __init__(
        self, port: int | None = None, *, sasl: bool = False, properties: Mapping[str, object] = {}
    ) -> None:
        address = f"{LOOPBACK}:{port or free_port()}"
        self.sasl_servers = f"{LOOPBACK}:{free_port()}" if sasl else None
        super().__init__(address, {**PROPERTIES, **self._listeners(address), **properties})

    @property
    def sasl_settings(self) -> dict[str, str]:
        """What a librdkafka client needs to log in at `sasl_servers`."""
        return {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": SASL_USER,
            "sasl.password": SASL_PASSWORD,
        }

    def _listeners(self, address: str) -> dict[str, object]:
        controller = f"{LOOPBACK}:{free_port()}"
        listeners = f"PLAINTEXT://{address},CONTROLLER://{controller}"
        settings: dict[str, object] = {"controller.quorum.voters": f"1@{controller}"}
        if self.sasl_servers:
            listeners += f",SASL_PLAINTEXT://{self.sasl_servers}"
            settings["sasl.enabled.mechanisms"] = "PLAIN"
            settings["listener.name.sasl_plaintext.plain.sasl.jaas.config"] = (
                "org.apache.kafka.common.security.plain.PlainLoginModule required "
                f'user_{SASL_USER}="{SASL_PASSWORD}";'
            )
        return settings | {"listeners": listeners}
