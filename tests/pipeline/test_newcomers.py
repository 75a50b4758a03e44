"""Streams that have learned nothing: a wrong first row, and a key for each item."""

import pytest

from tests.support.items import assert_labelled_once, batches, slices

WRONG = {
    "width": batches([999], widths={"text": 7, "image": 4})[0],
    "mode": slices("a", [999])[0],
    "half a view": slices("a", range(999, 1099), rows=1)[0],
}


def assert_only_the_wrong_row_suffers(partition, ids):
    outputs = partition.labels()
    last = [output for output in outputs if output["lineage"] == outputs[-1]["lineage"]]
    assert_labelled_once(last, ids)
    outcomes = [*outputs[: -len(last)], *partition.dead_letters()]
    assert [outcome["ids"] for outcome in outcomes] == [[999]]
    assert len(partition.events("reset")) == len(outputs) - len(last)


@pytest.mark.parametrize("pause", [0, 60])
@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize("wrong", WRONG)
def test_a_wrong_first_row_gives_way(partition, wrong, rows, pause):
    partition.send("s", WRONG[wrong])
    for _ in range(4):
        partition.wait(pause / 4)
    for at, message in enumerate(batches(range(200), rows)):
        partition.send("s", message)
        if at == 1:
            partition.loop.commit()
            partition.restart()
    partition.settle()
    assert_only_the_wrong_row_suffers(partition, range(200))


@pytest.mark.parametrize("wrong", WRONG)
def test_a_wrong_row_among_the_first_displaces_none(partition, wrong):
    first, *rest = batches(range(200), rows=1)
    for message in (first, WRONG[wrong], *rest):
        partition.send("s", message)
    partition.settle()
    assert_only_the_wrong_row_suffers(partition, range(200))


def test_a_stray_batch_gives_way_to_views(partition):
    partition.send("s", *batches([999]))
    partition.settle()
    partition.send("s", *slices("a", range(200)))
    assert_only_the_wrong_row_suffers(partition, range(200))


def test_a_wrong_row_gives_way_to_views_from_separate_producers(partition):
    partition.send("s", *batches([999], widths={"text": 7}))
    partition.send("s", *batches(range(200), widths={"image": 4}))
    partition.send("s", *batches(range(200), widths={"text": 6}))
    partition.settle()
    assert_only_the_wrong_row_suffers(partition, range(200))


def flood(partition, ids, key=str):
    for message in batches(ids, rows=1):
        partition.append(key(message["ids"][0]), message)
    partition.wait(0)


@pytest.mark.parametrize(("key", "streams"), [(str, 10), ("order-{}".format, 200)])
def test_keying_by_item_is_noticed_early(partition, key, streams):
    flood(partition, range(streams - 1), key)
    assert not partition.loop.holdings.look_keyed_by_item
    flood(partition, [streams], key)
    assert partition.loop.holdings.look_keyed_by_item


def test_keying_by_item_is_noticed_when_its_views_come_apart(partition):
    for widths in ({"text": 6}, {"image": 4}):
        for item in range(10):
            partition.send(str(item), *batches([item], widths=widths))
    assert partition.loop.holdings.look_keyed_by_item


@pytest.mark.parametrize(("key", "streams"), [(str, 10), ("order-{}".format, 200)])
def test_keying_by_item_is_still_noticed_after_a_takeover(partition, key, streams):
    flood(partition, range(streams), key)
    for _ in range(2):
        partition.loop.finish()
        partition.restart()
        assert partition.loop.holdings.look_keyed_by_item
        partition.settle()
    partition.send(key(0), *batches([999]))
    assert not partition.loop.holdings.look_keyed_by_item
    partition.loop.finish()
    partition.restart()
    assert not partition.loop.holdings.look_keyed_by_item


@pytest.mark.parametrize(("key", "streams"), [(str, 10), ("order-{}".format, 200)])
def test_keying_by_item_is_noticed_while_its_rows_are_refused(open_partition, key, streams):
    partition = open_partition(max_streams=1)
    partition.send("real", *batches(range(200)))
    partition.settle()
    flood(partition, range(streams), lambda _: "one-too-many")
    flood(partition, range(streams - 1), key)
    assert not partition.loop.holdings.look_keyed_by_item
    flood(partition, [streams], key)
    assert partition.loop.holdings.look_keyed_by_item
    partition.wait(3600)
    assert not partition.loop.holdings.look_keyed_by_item


@pytest.mark.parametrize("pause", [0, 60])
def test_one_row_streams_make_way_for_a_real_one(open_partition, pause):
    partition = open_partition(max_streams=20)
    flood(partition, range(1000, 1050))
    for _ in range(4):
        partition.wait(pause / 4)
    partition.send("real", *batches(range(200)))
    partition.settle()
    assert_labelled_once(partition.labels("real"), range(200))
    outcomes = [o for o in partition.labels() + partition.dead_letters() if o["stream"] != "real"]
    assert sorted(outcome["ids"][0] for outcome in outcomes) == list(range(1000, 1050))
    assert all("the key names the stream" in d["detail"] for d in partition.dead_letters())
    assert len(partition.journal.manifests) == 20


def test_only_streams_that_never_learned_expire(warm):
    flood(warm, range(5))
    warm.settle()
    warm.wait(warm.settings.unlearned_timeout - 100)
    warm.restart()
    warm.send("0", *batches([5]))
    warm.settle()
    assert len(warm.journal.manifests) == 6
    warm.wait(100)
    warm.wait(0)
    assert warm.journal.manifests.keys() == {"s", "0"}
    assert sorted(event["stream"] for event in warm.events("reset")) == list("1234")
