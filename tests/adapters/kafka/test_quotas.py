"""A broker that takes the worker's writes only slowly."""

import subprocess

import pytest

from deploy.kafka.broker import fetch_jars
from tests.support.items import assert_labelled_once, wide_slices

# Python's client cannot set a quota, so Kafka's own tool does.
QUOTA_TOOL = "org.apache.kafka.tools.ConfigCommand"


@pytest.mark.slow
def test_a_backlog_gets_through_a_quota_that_one_commit_would_not(run, broker, feed, topics):
    quota = ["--alter", "--add-config", "producer_byte_rate=500000", "--client", topics.prefix]
    where = ["--bootstrap-server", broker.bootstrap_servers]
    subprocess.run(["java", "-cp", f"{fetch_jars()}/*", QUOTA_TOOL, *where, *quota], check=True)
    ids = range(7_000)
    pieces = wide_slices("v", ids, rows=100)
    topics.send("big", *pieces[:-1])
    feed.send()
    run(kafka_client_id=topics.prefix, kafka_transaction_timeout_ms=15_000)
    topics.wait_for_labels(feed.sent, feed.stream, timeout=150)
    topics.send("big", pieces[-1])
    assert_labelled_once(topics.wait_for_labels(len(ids), "big"), ids)
