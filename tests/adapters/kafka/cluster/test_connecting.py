"""Connections that work, and the cause that is named of those that do not."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from deploy.processes import LOOPBACK, Process
from tests.support.commands import error_of
from tests.support.items import CLUSTERS, batches, views
from tests.support.secured.broker import PASSWORD, USER
from tests.support.secured.checks import last_words
from viewkeel import BatchClusterer
from viewkeel.adapters.kafka.topics import Topics
from viewkeel.client import StreamProducer
from viewkeel.config import Settings
from viewkeel.errors import BrokerError, SettingsError

PROTOCOL = "security.protocol"
LOGIN = {"sasl.mechanism": "PLAIN", "sasl.username": USER, "sasl.password": PASSWORD}


@pytest.fixture
def commands(data, tmp_path):
    """Every command but `run` that talks to Kafka."""
    clusterer = BatchClusterer(CLUSTERS)
    clusterer.partial_fit_predict(views(range(200)))
    clusterer.save(saved := tmp_path / "saved.ckpt")
    return [
        ["produce", data, "--stream", "s", "--mode", "views"],
        ["demo"],
        ["tail"],
        ["model", "list"],
        ["model", "export", tmp_path / "exported.ckpt", "--stream", "s"],
        ["model", "import", saved, "--stream", "s", "--clusters", CLUSTERS],
        ["model", "reset", "--stream", "s"],
    ]


def test_tls_works_with_a_login_or_a_certificate(broker, topics):
    tls = {PROTOCOL: "SSL", "ssl.ca.location": str(broker.ca)}
    certificate = {"ssl.keystore.location": str(broker.keystore), "ssl.keystore.password": PASSWORD}
    ways = {"MUTUAL": tls | certificate, "SASLTLS": tls | LOGIN | {PROTOCOL: "SASL_SSL"}}
    for listener, kafka in ways.items():
        servers = broker.servers[listener]
        with StreamProducer(servers, "s", topic_prefix=topics.prefix, kafka=kafka) as producer:
            producer.send_batch(views(range(10)), range(10))
    assert len(topics.read("input")) == 2


def test_each_mismatch_with_the_listener_is_named(broker, monkeypatch):
    monkeypatch.setattr("viewkeel.adapters.kafka.topics._CONNECT_SECONDS", 3)
    at, tls = broker.servers, {PROTOCOL: "SSL", "ssl.ca.location": str(broker.ca)}
    sasl = LOGIN | {PROTOCOL: "SASL_PLAINTEXT"}
    cases = [
        (at["TLS"], {}, "wants TLS"),
        (at["SASLTLS"], sasl, "wants TLS"),
        (at["PLAINTEXT"], tls, "hangs up on TLS"),
        (at["TLS"], {PROTOCOL: "SSL"}, "certificate is not trusted"),
        (at["TLS"].replace(LOOPBACK, "localhost"), tls, "not for this host name"),
        (at["MUTUAL"], tls, "wants a client certificate"),
        (at["SASL"], {}, "wants a SASL login"),
        (at["SASLTLS"], tls, "wants a SASL login"),
        (at["PLAINTEXT"], sasl, "takes no SASL login"),
        (at["SASL"], sasl | {"sasl.password": "not-the-password"}, "Invalid username or password"),
    ]

    def misnamed(case):
        servers, kafka, cause = case
        with pytest.raises(BrokerError) as raised:
            StreamProducer(servers, "s", kafka=kafka)
        return None if cause in str(raised.value) else (cause, str(raised.value))

    with ThreadPoolExecutor(len(cases)) as pool:
        assert list(filter(None, pool.map(misnamed, cases))) == []


@pytest.mark.parametrize("name", ["ca", "certificate", "key", "keystore", "crl"])
def test_a_missing_file_is_named_by_its_setting(broker, tmp_path, name):
    setting = f"ssl.{name}.location"
    kafka = {PROTOCOL: "SSL", "ssl.keystore.password": "x", setting: str(tmp_path / "private")}
    with pytest.raises(
        SettingsError, match=f"{setting} names a file that does not exist"
    ) as raised:
        StreamProducer(broker.servers["TLS"], "s", kafka=kafka)
    assert "private" not in str(raised.value)


def test_every_command_names_a_missing_file(broker, run, commands, tmp_path):
    flags = ["--bootstrap-servers", broker.servers["TLS"], "--kafka", f"{PROTOCOL}=SSL"]
    flags += ["--kafka", f"ssl.ca.location={tmp_path / 'absent.pem'}"]
    worker = run(*flags)
    for line in [*(error_of(*command, *flags) for command in commands), last_words(worker)]:
        assert "ssl.ca.location names a file that does not exist" in line


@pytest.mark.slow
def test_every_command_names_plaintext_to_a_tls_port(broker, run, commands, tmp_path):
    flags = ["--bootstrap-servers", broker.servers["TLS"]]
    others = [
        Process([sys.executable, "-m", "viewkeel", *command, *flags], tmp_path / f"{number}.log")
        for number, command in enumerate(commands)
    ]
    for process in others:
        process.start()
    for process in [run(*flags), *others]:
        assert "wants TLS" in last_words(process)


def test_the_group_protocol_does_not_follow_the_clients_default(topics, start_worker):
    module = "tests.adapters.kafka.cluster.later_client"
    start_worker(module=module, clusters=CLUSTERS, partitions=1, warmup_wait=0).wait_ready()
    topics.send("s", *batches(range(200)))
    topics.wait_for_labels(200)


def test_a_pause_at_the_start_does_not_use_up_the_time_to_connect(topics, monkeypatch):
    monkeypatch.setattr("viewkeel.adapters.kafka.topics._CONNECT_SECONDS", 3)
    ask, pauses = AdminClient.list_topics, [3.5]

    def ask_after_a_pause(admin, **options):
        if not pauses:
            return ask(admin, **options)
        time.sleep(pauses.pop())
        raise KafkaException(KafkaError(KafkaError._TRANSPORT))

    topics.create("input", 2)
    monkeypatch.setattr(AdminClient, "list_topics", ask_after_a_pause)
    settings = Settings(bootstrap_servers=topics.bootstrap_servers, topic_prefix=topics.prefix)
    assert Topics(settings).partitions_of("input") == 2
    assert not pauses
