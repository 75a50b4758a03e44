"""Views that each fit a stream's room, though two do not."""

import pytest

from tests.support.items import batches, slices
from viewkeel.pipeline.intake import Delivery

IDS, WIDTH = range(300), 1000
# Each takes 60% of the room.
A, B = (slices(name, IDS, rows=30, width=WIDTH) for name in "ab")


@pytest.fixture
def partition(open_partition):
    return open_partition(memory_mb=2)


def applied(partition):
    return [metrics["view"] for metrics in partition.metrics() if metrics["view"]]


def refused(partition):
    return sorted(letter["origin"].offset for letter in partition.dead_letters())


@pytest.mark.parametrize(("pause", "given_way"), [(0, 0), (30, 27)])
def test_a_view_gets_through_after_sendings_that_broke_off(partition, pause, given_way):
    for pieces in (A[:9], A[:9], A[:9], A):
        for piece in pieces:
            partition.send("s", piece)
            assert partition.loop.holdings.waiting_bytes <= 2 * 2**20
        partition.loop.commit()
        partition.restart()
        partition.wait(pause)
    partition.wait(partition.settings.view_timeout)
    assert (applied(partition), refused(partition)) == (["a"], list(range(given_way)))


def test_views_in_one_delivery_do_not_count_against_each_other(partition):
    partition.send("s", *A, *B, *A)
    assert (applied(partition), refused(partition)) == (["a", "b", "a"], [])


def test_batches_do_not_count_against_a_view(partition):
    partition.send("s", *A)
    partition.send("s", *batches(IDS, widths={"a": WIDTH}), *B)
    assert (applied(partition), refused(partition)) == (["a", "b"], [])


def test_batches_stop_waiting_beside_a_view_that_needs_their_room(partition):
    partition.send("s", *A, *slices("narrow", IDS))
    partition.send("s", *batches(IDS, widths={"a": WIDTH}), *B[:9])
    assert partition.loop.holdings.waiting_bytes <= 2 * 2**20
    assert not refused(partition)


def test_a_view_that_awaits_only_silence_is_applied_to_make_room(partition):
    changed = slices("a", IDS[::-1], rows=30, width=WIDTH)[0]
    partition.send("s", *A)
    partition.send("s", *A[:9], changed, *B)
    assert (applied(partition), refused(partition)) == (["a", "a", "b"], [])


@pytest.mark.parametrize("pause", [None, 0, 20])
def test_of_two_interleaved_views_one_gets_through(partition, pause):
    for pair in zip(A, B, strict=True):
        partition.append("s", *pair)
        if pause is not None:
            partition.wait(pause)
    partition.wait(0)
    assert (applied(partition), refused(partition)) == (["a"], list(range(1, 20, 2)))
    for letter in partition.dead_letters():
        assert (letter["reason"], "one after another" in letter["detail"]) == ("limit", True)
    partition.send("s", *B)
    assert applied(partition) == ["a", "b"]


def test_a_refused_view_that_is_stored_beside_its_next_sending_is_no_damage(partition):
    for pair in zip(A, B, strict=True):
        partition.append("s", *pair)
    partition.append("s", *slices("b", range(1000, 1300), rows=40, width=WIDTH)[:2])
    partition.loop.accept(Delivery(*zip(*partition.log, strict=True)))
    partition.loop.finish()
    partition.restart()
    partition.wait(partition.settings.view_timeout)
    assert not partition.loop.holdings.set_aside
    assert (applied(partition), refused(partition)) == (["a"], [*range(1, 20, 2), 20, 21])


def test_an_abandoned_view_gives_way(partition):
    partition.send("s", *A[:9])
    partition.wait(30)
    partition.send("s", *B)
    assert (applied(partition), refused(partition)) == (["b"], list(range(9)))


def test_a_view_that_outgrows_the_room_alone_costs_no_other(partition):
    small, ids = slices("small", IDS), range(20_000)
    # Its values fit, but not with their ids.
    large = slices("large", ids, rows=1000, width=5)
    partition.send("s", small[0], *large, *small[1:])
    assert (applied(partition), refused(partition)) == (["small"], list(range(1, 21)))
    assert all("memory_mb" in letter["detail"] for letter in partition.dead_letters())
