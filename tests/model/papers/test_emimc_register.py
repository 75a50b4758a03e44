import numpy as np
import pytest

from viewkeel.model.outcome import Event
from viewkeel.model.papers.emimc.register import Register

THREE = np.repeat([0, 1, 2], 10)


@pytest.fixture
def register():
    register = Register()
    first = register.align(np.full(30, -1), THREE, step=0)
    assert first.events == [Event("birth", label) for label in range(3)]
    return register


def test_items_that_move_are_counted(register):
    aligned = register.align(THREE, np.r_[1, 1, 1, THREE[3:]], step=1)
    assert (aligned.changed, aligned.churn, aligned.quality) == (3, 0.1, 0.9)


def test_an_unchanged_count_keeps_the_set_of_ids(register):
    aligned = register.align(THREE, np.random.default_rng(0).permutation(THREE), step=1)
    assert (set(aligned.labels), aligned.events) == ({0, 1, 2}, [])


def test_items_that_fit_nothing_stay_unlabelled(register):
    assert register.align(THREE, np.r_[-1, THREE[1:]], step=1).labels[0] == -1


def test_an_id_whose_items_are_gone_is_not_forced_on_another_cluster(register):
    aligned = register.align(THREE[:20], np.repeat([0, 1, 2], [10, 6, 4]), step=1)
    assert aligned.events == [Event("split", 3, 1)]
