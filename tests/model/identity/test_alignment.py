import numpy as np
import pytest

from viewkeel.model.identity import register as registry
from viewkeel.model.identity.alignment import align
from viewkeel.model.outcome import Event
from viewkeel.model.schema import Register

THREE = np.repeat([0, 1, 2], 10)


def aligned(register, before, groups, step=1):
    def name(members, parent):
        label = registry.new_id(register, step, 0, on_probation=False)
        return Event("birth" if parent is None else "split", label, parent)

    return align(register, before, before, groups, name)


@pytest.fixture
def register():
    register = Register()
    first = aligned(register, np.full(30, -1), THREE, step=0)
    assert first.events == [Event("birth", label) for label in range(3)]
    return register


def test_renumbered_clusters_keep_their_ids(register):
    found = aligned(register, THREE, (THREE + 1) % 3)
    assert (found.labels == THREE).all()
    assert (found.events, found.changed, found.unannounced) == ([], 0, 0)


def test_a_few_items_that_move_are_only_counted(register):
    found = aligned(register, THREE, np.r_[1, 1, THREE[2:]])
    assert (found.events, found.changed, found.unannounced) == ([], 2, 2)


def test_items_that_move_in_bulk_are_split_off_and_merged(register):
    found = aligned(register, THREE, np.r_[1, 1, 1, THREE[3:]])
    assert found.events == [Event("split", 3, 0), Event("merge", 3, 1)]
    assert (found.changed, found.unannounced, register.ids.tolist()) == (3, 0, [0, 1, 2])


def test_small_moves_that_add_up_are_announced_from_the_largest(register):
    before = np.repeat([0, 1, 2], 40)
    found = aligned(register, before, np.r_[[1] * 7, [2] * 9, before[16:]])
    assert found.events == [Event("split", 3, 0), Event("merge", 3, 2)]
    assert (found.changed, found.unannounced) == (16, 7)


def test_new_items_apart_are_a_birth(register):
    found = aligned(register, np.r_[THREE, [-1] * 5], np.r_[THREE + 1, [0] * 5], step=4)
    assert found.events == [Event("birth", 3)]
    assert register.born_step.tolist() == [0, 0, 0, 4]


def test_the_larger_part_of_a_split_keeps_the_id(register):
    groups = THREE.copy()
    groups[10:14] = 3
    assert aligned(register, THREE, groups).events == [Event("split", 3, 1)]


def test_a_merged_id_never_passes_to_a_new_concept(register):
    found = aligned(register, np.r_[THREE, 0, [-1] * 9], np.repeat([0, 0, 1, 2], 10))
    assert found.labels[-1] == 3
    assert [event.kind for event in found.events] == ["birth", "merge"]
    assert len(register.ids) == 3


def test_an_id_whose_items_are_gone_is_not_given_to_another_cluster(register):
    found = aligned(register, THREE[:20], np.repeat([0, 1, 2], [10, 6, 4]))
    assert found.events == [Event("split", 3, 1)]
    assert register.ids.tolist() == [0, 1, 2, 3]
