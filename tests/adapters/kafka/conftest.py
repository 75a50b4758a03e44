import pytest
from click.testing import CliRunner

from tests.support.items import CLUSTERS, assert_labelled_once, batches
from viewkeel.cli.main import main

QUICK = {
    "clusters": CLUSTERS,
    "batch_size": 100,
    "join_wait": 0,
    "warmup_wait": 1,
    "partitions": 1,
    "kafka_session_timeout_ms": 2000,
}


@pytest.fixture
def run(start_worker):
    """Starts a worker with short waits. With a `name`, a restart takes its old place at once."""

    def start(*flags, fault="", name=None, **settings):
        member = {"kafka_group_instance_id": name} if name else {}
        saboteur = {"module": "tests.adapters.kafka.saboteur", "env": {"SABOTAGE": fault}}
        return start_worker(*flags, **saboteur, **QUICK | member | settings)

    return start


class Feed:
    """Sends one stream ever more rows, and checks what became of them."""

    def __init__(self, topics, stream="s"):
        self.topics, self.stream, self.sent = topics, stream, 0

    def send(self, rows=200, **options):
        self.topics.send(self.stream, *batches(range(self.sent, self.sent + rows), 50), **options)
        self.sent += rows

    def check(self):
        self.topics.wait_for_labels(self.sent, self.stream)
        outputs = [o for o in self.topics.read("labels") if o["stream"] == self.stream]
        assert_labelled_once(outputs, range(self.sent))

    def send_and_check(self, rows=200, **options):
        self.send(rows, **options)
        self.check()


@pytest.fixture
def feed(topics):
    """Stream "s", on an input topic of one partition."""
    topics.create("input", 1)
    return Feed(topics)


@pytest.fixture
def feeds(topics):
    """A stream on each of three partitions."""
    topics.create("input", 3)
    return [Feed(topics, stream) for stream in "agb"]


@pytest.fixture
def model_command(topics):
    def invoke(*words, fails=False):
        where = ["--bootstrap-servers", topics.bootstrap_servers, "--topic-prefix", topics.prefix]
        result = CliRunner().invoke(main, ["model", *map(str, words), *where])
        assert result.exit_code == fails, result.output
        return result.output

    return invoke
