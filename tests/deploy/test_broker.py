import subprocess
import sys

import pytest
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient

from deploy.kafka.cluster import Cluster
from deploy.processes import ROOT, free_port, wait_until
from tests.support.topics import Topics
from tests.support.worker import http_get

PARENT = """
import sys, pathlib
from deploy.processes import Process
command = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", *sys.argv[2:]]
server = Process(command, pathlib.Path(sys.argv[1]))
server.start()
server.wait()
"""


def test_readers_see_only_committed_transactions(topics):
    topics.create("labels")
    producer = Producer(topics.settings | {"transactional.id": topics.prefix})
    producer.init_transactions(60)
    for value, end in [(b"no", producer.abort_transaction), (b"yes", producer.commit_transaction)]:
        producer.begin_transaction()
        producer.produce(topics.name("labels"), value)
        producer.flush(60)
        end(60)
    reader = topics.reader("labels")
    assert [message.value() for message in wait_until(reader.drain, "the commit")] == [b"yes"]
    assert len(reader.drain()) == 1


def test_the_message_size_limit_is_kafkas_default(topics):
    topics.create()
    topics.producer = Producer(topics.settings | {"message.max.bytes": 2**22})
    topics.send("stream", bytes(1_000_000))
    with pytest.raises(ConnectionError, match="too large"):
        topics.send("stream", bytes(1_100_000))


def test_the_sasl_listener_checks_the_password(broker, topics):
    login = topics.settings | broker.sasl_settings | {"bootstrap.servers": broker.sasl_servers}
    assert AdminClient(login).list_topics(timeout=60).brokers
    with pytest.raises(KafkaException):
        AdminClient(login | {"sasl.password": "wrong"}).list_topics(timeout=1)


@pytest.mark.slow
@pytest.mark.broker
def test_a_cluster_outlives_a_coordinator_and_takes_it_back(prefix):
    with Cluster() as cluster, Topics(cluster.bootstrap_servers, prefix, replicas=3) as topics:
        groups = {cluster.coordinator_of(f"group-{n}"): f"group-{n}" for n in range(6)}
        assert groups.keys() == cluster.brokers.keys()
        topics.create("input", 3)
        cluster.brokers[1].kill()
        for partition in range(3):
            topics.send("stream", {"partition": partition}, partition=partition)
        assert len(topics.read("input")) == 3
        assert cluster.coordinator_of(groups[1]) != 1
        cluster.brokers[1].start()
        cluster.spread_leaders()
        assert cluster.coordinator_of(groups[1]) == 1


def test_a_server_dies_with_its_killed_parent(tmp_path):
    port = free_port()
    command = [sys.executable, "-c", PARENT, tmp_path / "log", "-d", tmp_path, str(port)]
    with subprocess.Popen(command, cwd=ROOT) as parent:
        try:
            wait_until(lambda: http_get(port, "/")[0] == 200, "the server")
        finally:
            parent.kill()
    wait_until(lambda: http_get(port, "/")[0] is None, "the server's end", timeout=10)
