import numpy as np
import pytest

from tests.support.items import assert_one_history, slices, truth
from viewkeel.scoring import accuracy

IDS = range(200)


def assert_applied(partition, stream, names):
    assert [metrics["view"] for metrics in partition.metrics(stream)] == names
    outputs = partition.labels(stream)
    assert_one_history(outputs)
    assert sorted(outputs[-1]["ids"]) == list(IDS)
    assert accuracy(truth(outputs[-1]["ids"]), np.array(outputs[-1]["labels"])) > 0.95


def test_slices_in_any_order_are_matched_by_id(partition):
    partition.send("s", *slices("a", IDS))
    partition.send("s", *slices("b", IDS[::-1], rows=1)[::-1], *slices("c", IDS, rows=7)[::-1])
    assert_applied(partition, "s", ["a", "b", "c"])
    assert partition.metrics()[-1]["changed"] <= 4


def test_two_streams_slices_interleave_across_a_commit_and_a_crash(partition):
    for at, piece in enumerate(slices("a", IDS, rows=10) + slices("b", IDS, rows=10)):
        partition.send("left", piece)
        if at % 3 == 0:
            partition.loop.commit()
        partition.send("right", piece)
        if at % 7 == 0:
            partition.restart()
    partition.wait(0)
    assert_applied(partition, "left", ["a", "b"])
    assert_applied(partition, "right", ["a", "b"])


def test_a_repeated_id_counts_once_with_its_latest_row(partition):
    good = slices("a", IDS)
    scrambled = good[1] | {"ids": good[0]["ids"]}
    partition.send("s", scrambled, *good[:-1])
    assert not partition.labels()
    partition.send("s", good[-1])
    assert_applied(partition, "s", ["a"])


def test_a_repeated_view_name_is_applied_again(partition):
    partition.send("s", *slices("a", IDS), *slices("a", IDS))
    assert_applied(partition, "s", ["a", "a"])


def test_an_unfinished_view_blocks_nothing_and_expires(partition):
    partition.send("s", *slices("lost", IDS)[:2], *slices("a", IDS))
    assert_applied(partition, "s", ["a"])
    partition.wait(partition.settings.view_timeout)
    letters = partition.dead_letters()
    assert [(letter["reason"], letter["origin"].offset) for letter in letters] == [
        ("expired", 0),
        ("expired", 1),
    ]
    assert letters[0]["ids"] + letters[1]["ids"] == list(range(100))
    assert "100 of its 200 rows" in letters[0]["detail"]
    assert not partition.journal.manifests["s"].waiting


def test_time_that_the_worker_was_down_does_not_expire_a_view(partition):
    pieces = slices("a", IDS)
    partition.send("s", pieces[0])
    partition.loop.finish()
    partition.now += 2 * partition.settings.view_timeout
    partition.restart()
    partition.wait(0)
    partition.send("s", *pieces[1:])
    assert_applied(partition, "s", ["a"])


@pytest.mark.parametrize(
    ("misfit", "cause"),
    [
        (slices("a", IDS, width=9)[1], "9 columns"),
        (slices("a", range(300))[1], "announced with 200"),
        (slices("a", range(1000, 1200), rows=200)[0], "past its 200 rows"),
    ],
)
def test_a_slice_that_does_not_fit_is_refused_and_the_view_goes_on(partition, misfit, cause):
    pieces = slices("a", IDS)
    partition.send("s", pieces[0], misfit, *pieces[1:])
    (letter,) = partition.dead_letters()
    assert cause in letter["detail"]
    assert_applied(partition, "s", ["a"])


def test_the_bytes_that_wait_are_bounded(open_partition):
    partition = open_partition(max_waiting_mb=1)
    partition.send("huge", slices("a", range(500), width=1000)[0])
    for stream in "abcdefgh":
        partition.send(stream, slices("a", IDS, width=1000)[0])
    details = [letter["detail"] for letter in partition.dead_letters()]
    assert "bytes in a view" in details[0]
    assert ["bytes waiting" in detail for detail in details[1:]] == [True] * 3
    assert partition.loop.waiting_bytes <= 2**20


def test_two_unfinished_views_are_not_written_again_as_they_grow(partition):
    ids, written = range(2000), {}
    for pair in list(zip(slices("a", ids, width=500), slices("b", ids, width=500), strict=True))[
        :-1
    ]:
        partition.send("s", *pair)
        partition.loop.commit()
        written |= partition.journal.snapshots["s"].chunks
    assert sum(map(len, written.values())) < 3 * partition.loop.waiting_bytes
