"""Workers with default settings, under load, on three brokers with stock timings.

A lost broker stays out until the labels flow again, so its return cannot be what cures a stall.
"""

import pytest

from chaos.campaign import Campaign
from chaos.plan import CATCH_UP, RESTORE_BROKER, Action
from deploy.kafka.cluster import NODE_IDS, Cluster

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
