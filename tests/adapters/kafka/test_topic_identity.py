import msgpack
import pytest
from confluent_kafka import Uuid
from confluent_kafka.admin import TopicDescription

from viewkeel.adapters.kafka.topics import identity_of, same_topic

ZERO, ONE, OTHER = Uuid(0, 0), Uuid(1, 2), Uuid(3, 4)


@pytest.mark.parametrize(("given", "expected"), [(ZERO, ""), (ONE, str(ONE))])
def test_the_id_is_empty_where_the_broker_gives_none(given, expected):
    description = TopicDescription("input", given, False, [object(), object()])
    assert identity_of(description) == (expected, 2)


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [(ONE, ONE, True), (ONE, OTHER, False), (ONE, "", True), (ONE, ZERO, True), ("", ZERO, True)],
)
def test_only_two_different_ids_show_a_change(a, b, same):
    assert same_topic(str(a), str(b)) is same_topic(str(b), str(a)) is same


def test_a_record_without_a_topic_id_is_no_sign_of_a_new_topic(run, feed, topics):
    worker = run()
    feed.send_and_check()
    worker.stop()
    records = topics.reader("commits").drain()
    progress = msgpack.unpackb([r for r in records if r.key() == b"progress"][-1].value())
    topics.send("progress", progress | {"input_topic_id": "A" * 22}, kind="commits")
    run("--accept-input-change")
    feed.send_and_check()
