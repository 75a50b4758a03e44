"""Topics that change under the worker, or that are set up wrongly."""

from contextlib import closing

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from deploy.processes import wait_until
from tests.support.items import assert_one_history, batches
from tests.support.stops import assert_stops
from tests.support.topics import Reader


def delete(topics, kind):
    topics.admin.delete_topics([topics.name(kind)])[topics.name(kind)].result(30)
    wait_until(lambda: not topics.partitions(topics.name(kind)), "the topic to go")


def renew_producer(topics):
    """The old one remembers the topic as it was."""
    topics.producer = Producer(topics.settings)


def first_offset(topics, kind):
    with closing(Reader(topics, topics.name(kind))) as reader:
        return reader.drain()[0].offset()


def test_a_recreated_input_topic_stops_the_worker_until_that_is_accepted(run, feed, topics):
    worker = run()
    feed.send_and_check()
    worker.stop()
    delete(topics, "input")
    topics.create("input", 1)
    renew_producer(topics)
    feed.send(400)
    assert_stops(run(), "created again")
    accepting = run("--accept-input-change")
    feed.check()
    accepting.stop()
    run()
    feed.send_and_check()


@pytest.mark.parametrize("frozen", [False, True])
def test_an_input_topic_recreated_under_a_worker_doubles_nothing(run, feed, topics, frozen):
    worker = run()
    feed.send_and_check(1000)
    if frozen:
        # It is then sure to find the new topic longer than its position in the old one.
        worker.freeze()
    delete(topics, "input")
    topics.create("input", 1)
    renew_producer(topics)
    feed.send(5000)
    worker.thaw()
    assert_stops(worker, "created again")
    run("--accept-input-change")
    feed.check()


def test_added_partitions_stop_the_worker_until_that_is_accepted(run, feed, topics):
    worker = run()
    feed.send_and_check()
    topics.admin.create_partitions([NewPartitions(topics.name("input"), 2)])
    assert_stops(worker, "more partitions")
    assert_stops(run(), "--accept-input-change")
    run("--accept-input-change")
    renew_producer(topics)
    feed.send_and_check(partition=1)


def test_input_that_left_retention_unread_stops_the_worker(run, feed, topics):
    worker = run()
    feed.send_and_check()
    worker.stop()
    topics.send("s", *batches(range(1000, 1300)))
    for result in topics.admin.delete_records(
        [TopicPartition(topics.name("input"), 0, 7)]
    ).values():
        result.result(30)
    assert_stops(run(), "lost offsets 4 to 6")
    run("--accept-input-change")
    feed.send_and_check()


def test_lost_commit_records_are_not_a_silent_new_start(run, feed, topics):
    worker = run()
    feed.send_and_check()
    worker.stop()
    delete(topics, "commits")
    assert_stops(run(), "commit records are gone")


@pytest.mark.parametrize(
    ("kind", "config", "cause"),
    [
        ("state", {}, "cleanup.policy=delete; it needs compact"),
        ("labels", {"max.message.bytes": 9999}, "max.message.bytes"),
    ],
)
def test_a_topic_that_would_lose_data_is_refused(run, topics, kind, config, cause):
    topics.create(kind, 1, config)
    assert_stops(run(), cause)


def test_state_is_restored_from_compacted_topics_that_end_in_an_abort(run, feed, topics):
    eager = {"cleanup.policy": "compact", "segment.ms": 200, "min.cleanable.dirty.ratio": 0.01}
    for kind in ("state", "commits"):
        topics.create(kind, 1, eager)
    worker = run(name="one", batch_wait=0)

    def is_compacted():
        feed.send_and_check(100)
        return all(first_offset(topics, kind) > 0 for kind in ("state", "commits"))

    wait_until(is_compacted, "compaction", 120)
    worker.stop()
    feed.send()
    run(name="one", fault="viewkeel.adapters.kafka.partition.source:Source.confirm:kill:2").wait()
    run(name="one")
    feed.send_and_check()
    assert_one_history(topics.read("metrics"))


def test_an_output_topic_that_is_deleted_is_created_again(run, feed, topics):
    run()
    topics.send("s", b"garbage")
    feed.send_and_check()
    delete(topics, "dead-letter")
    topics.send("s", b"more garbage")
    feed.send_and_check()
    assert [letter["value"] for letter in topics.read("dead-letter")] == [b"more garbage"]


def test_no_query_is_skipped_when_the_topic_is_recreated_under_a_reader(run, feed, topics):
    run()
    feed.send_and_check()
    reader = run("--read-only", fault="viewkeel.pipeline.stream:Stream.answer:stall:1").wait_ready()
    topics.send("s", *batches(range(1000, 1005), rows=1), kind="queries")
    reader.wait_for(lambda: "sabotage" in reader.log(), "it had read the queries")
    delete(topics, "queries")
    topics.create("queries", 1)
    renew_producer(topics)
    topics.send("s", *batches(range(2000, 2010), rows=1), kind="queries")
    assert_stops(reader, "created again")
    run("--read-only")
    answers = topics.wait_for_labels(210, timeout=20)[2:]
    assert [item for answer in answers for item in answer["ids"]] == list(range(2000, 2010))
