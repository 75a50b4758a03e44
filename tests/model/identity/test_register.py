import numpy as np
import pytest

from viewkeel.model.identity import Register
from viewkeel.model.outcome import Event

THREE = np.repeat([0, 1, 2], 10)


@pytest.fixture
def register():
    register = Register()
    first = register.align(np.full(30, -1), THREE, step=0)
    assert first.events == [Event("birth", label) for label in range(3)]
    return register


def test_renumbered_clusters_keep_their_ids(register):
    aligned = register.align(THREE, (THREE + 1) % 3, step=1)
    assert (aligned.labels == THREE).all()
    assert (aligned.events, aligned.quality, aligned.changed) == ([], 1, 0)


def test_items_that_move_are_counted(register):
    found = THREE.copy()
    found[:3] = 1
    aligned = register.align(THREE, found, step=1)
    assert (aligned.changed, aligned.churn, aligned.quality) == (3, 0.1, 0.9)


def test_new_items_apart_are_a_birth(register):
    aligned = register.align(np.r_[THREE, [-1] * 5], np.r_[THREE + 1, [0] * 5], step=4)
    assert aligned.events == [Event("birth", 3)]
    assert register.age(3, step=6) == 2


def test_the_larger_part_of_a_split_keeps_the_id(register):
    found = THREE.copy()
    found[10:14] = 3
    assert register.align(THREE, found, step=1).events == [Event("split", 3, 1)]


def test_a_merged_id_never_passes_to_a_new_concept(register):
    before = np.r_[THREE, 0, [-1] * 9]
    aligned = register.align(before, np.repeat([0, 0, 1, 2], 10), step=1)
    assert aligned.labels[-1] == 3
    assert [event.kind for event in aligned.events] == ["birth", "merge"]
    assert len(register.known) == 3


def test_a_forced_match_keeps_the_set_of_ids(register):
    found = np.random.default_rng(0).permutation(THREE)
    aligned = register.align(THREE, found, step=1, forced=True)
    assert (set(aligned.labels), aligned.events) == ({0, 1, 2}, [])


def test_items_that_fit_nothing_stay_unlabelled(register):
    assert register.align(THREE, np.r_[-1, THREE[1:]], step=1).labels[0] == -1


def test_dormancy_and_revival_are_told_once(register):
    quiet = np.array([False, True, False])
    assert register.mark_quiet(quiet) == [Event("dormant", 1)]
    assert register.mark_quiet(quiet) == []
    assert list(register.is_live) == [True, False, True]
    assert register.mark_quiet(np.zeros(3, bool)) == [Event("revival", 1)]


def test_an_id_whose_items_are_gone_is_not_forced_on_another_cluster(register):
    aligned = register.align(THREE[:20], np.repeat([0, 1, 2], [10, 6, 4]), step=1, forced=True)
    assert aligned.events == [Event("split", 3, 1)]
