"""Workers with default settings, under load, on three brokers.

The brokers' timings are stock but for `request.timeout.ms`: 10 s, as docs/cluster.md advises.
A lost broker stays out until the labels flow again, so its return cannot be what cures a stall.
"""

import threading
import time
from contextlib import closing, suppress

import pytest
from confluent_kafka import KafkaException, TopicPartition

from deploy.kafka.cluster import NODE_IDS, Cluster
from deploy.processes import wait_until
from tests.chaos.campaign import Campaign
from tests.chaos.plan import CATCH_UP, RESTORE_BROKER, Action
from tests.support.topics import Topics
from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.config import Settings

pytestmark = [pytest.mark.slow, pytest.mark.broker, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as running:
        yield running


@pytest.fixture
def survive(cluster, tmp_path):
    """Fails on a row that waits too long, is lost or is doubled, and on a worker that stops."""

    def run(*faults):
        campaign = Campaign(cluster, tmp_path, seed=0, settings={})
        steps = [step for fault in faults for step in (CATCH_UP, fault, CATCH_UP, RESTORE_BROKER)]
        audit = campaign.disturbed([*steps, CATCH_UP])
        print(f"longest wait: {campaign.waits[0]}; for Kafka alone: {campaign.kafka_delay:.1f} s")
        assert campaign.problems + audit.problems(audit) == []
        assert campaign.faults_in_flow == len(faults)

    return run


def test_labels_flow_again_without_the_groups_coordinator(survive):
    survive(Action(2, "kill coordinator"))


def test_answers_flow_again_without_the_readers_coordinator(survive):
    survive(Action(2, "kill readers' coordinator"))


def test_labels_flow_again_without_each_broker_in_turn(survive):
    survive(*(Action(2, "lose broker", broker=node) for node in NODE_IDS))


def test_labels_flow_again_while_each_broker_in_turn_is_frozen(survive):
    """Its connections stay open, so only silence tells a client that it is gone."""
    survive(*(Action(2, "freeze broker", broker=node) for node in NODE_IDS))


def test_a_client_that_hangs_for_a_lost_coordinator_is_freed_once_it_is_fenced(cluster, prefix):
    settings = Settings(bootstrap_servers=cluster.bootstrap_servers, topic_prefix=prefix)
    with Topics(cluster.bootstrap_servers, prefix, 3) as topics:
        for kind in ("queries", "dead-letter"):
            topics.create(kind, 4)
    with closing(clients.consumer(settings)) as consumer:
        group = consumer.consumer_group_metadata()

    def commit_offsets():
        for partition, transactor in enumerate(transactors):
            with suppress(KafkaException), transactor.transaction():
                transactor.send_position(TopicPartition(f"{prefix}.queries", partition, 1), group)

    threads = threading.active_count()
    transactors = [Transactor(settings, "queries", partition) for partition in range(4)]
    commit_offsets()
    coordinator = cluster.brokers[cluster.coordinator_of(prefix)]
    coordinator.kill()
    try:
        time.sleep(15)
        commit_offsets()
        assert threading.active_count() > threads, "no call hung, so the remedy may be needless"
        for partition, transactor in enumerate(transactors):
            transactor.close()
            Transactor(settings, "queries", partition)
        wait_until(lambda: threading.active_count() == threads, "the hung calls to end", 30)
    finally:
        coordinator.start()
