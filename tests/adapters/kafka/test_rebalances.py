"""Workers come, go and freeze; the broker goes away."""

import pytest

from tests.support.items import assert_labelled_once, batches

IN_MID_COMMIT = "viewkeel.adapters.kafka.partition.source:Source.confirm:{}:3"


def took_over(worker):
    return [r["partition"] for r in worker.records() if r["event"] == "partition taken over"]


@pytest.mark.parametrize(
    "fault",
    [IN_MID_COMMIT.format("freeze"), "viewkeel.pipeline.stream:Stream.step:freeze:1"],
    ids=["in a transaction", "in a step"],
)
def test_a_frozen_worker_is_replaced_and_damages_nothing_when_it_wakes(run, feed, fault):
    zombie = run(fault=fault)
    feed.send()
    zombie.wait_for(lambda: "sabotage" in zombie.log(), "it froze")
    successor = run(state_dir=zombie.state_dir)
    feed.send_and_check()
    zombie.thaw()
    zombie.wait_for(lambda: "returning to the committed state" in zombie.log(), "it was fenced")
    feed.send_and_check()
    assert successor.stop() == 0
    feed.send_and_check()


def test_workers_join_and_leave_during_commits(run, feeds):
    def feed_until(condition):
        for _ in range(2000):
            if condition():
                return
            for feed in feeds:
                feed.send(50)
            feeds[0].topics.reader("labels").poll(0.05)
        pytest.fail("the partitions did not move")

    first = run()
    feed_until(lambda: len(took_over(first)) == 3)
    second = run()
    feed_until(lambda: took_over(second))
    first.child.terminate()
    feed_until(lambda: len(set(took_over(second))) == 3)
    assert first.wait() == 0
    for feed in feeds:
        feed.send_and_check()


def test_the_broker_dies_in_mid_commit(run, feed, broker):
    worker = run(fault=IN_MID_COMMIT.format("freeze"))
    feed.send()
    worker.wait_for(lambda: "sabotage" in worker.log(), "it was in a transaction")
    broker.kill()
    worker.thaw()
    broker.start()
    feed.send_and_check()


def test_a_transaction_times_out(run, feed):
    worker = run(fault=IN_MID_COMMIT.format("stall"), kafka_transaction_timeout_ms=2000)
    feed.send_and_check()
    assert "returning to the committed state" in worker.log()


def test_one_key_on_two_partitions_and_two_workers_has_one_model(run, topics):
    topics.create("input", 2)
    workers = [run(), run()]
    for worker in workers:
        worker.wait_for(lambda worker=worker: took_over(worker), "it had a partition")
    for at, message in enumerate(batches(range(600), rows=50)):
        topics.send("s", message, partition=at % 2)
    topics.wait_for_labels(600)
    assert_labelled_once(topics.read("labels"), range(600))
    assert not topics.read("dead-letter")
