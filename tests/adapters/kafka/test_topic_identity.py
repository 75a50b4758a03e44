from concurrent.futures import Future

import pytest
from confluent_kafka import Uuid
from confluent_kafka.admin import TopicDescription

from viewkeel.adapters.kafka.topics import PendingIdentity, same_topic

ZERO, ONE, OTHER = Uuid(0, 0), Uuid(1, 2), Uuid(3, 4)


@pytest.mark.parametrize(("given", "expected"), [(ZERO, ""), (ONE, str(ONE))])
def test_the_id_is_empty_where_the_broker_gives_none(given, expected):
    answer = Future()
    answer.set_result(TopicDescription("input", given, False, [object(), object()]))
    assert PendingIdentity(answer).result() == (expected, 2)


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [(ONE, ONE, True), (ONE, OTHER, False), (ONE, "", True), (ONE, ZERO, True), ("", ZERO, True)],
)
def test_only_two_different_ids_show_a_change(a, b, same):
    assert same_topic(str(a), str(b)) is same_topic(str(b), str(a)) is same
