import numpy as np
import pytest

from viewkeel.model import parameters as tuned
from viewkeel.model.identity import register as registry
from viewkeel.model.outcome import Event
from viewkeel.model.schema import Register


@pytest.fixture
def register():
    register = Register()
    assert [registry.new_id(register, 0, 0, on_probation=False) for _ in range(3)] == [0, 1, 2]
    return register


def see(register, labels, now):
    registry.note_seen(register, np.array(labels, int), np.full(len(labels), now), 0)
    return registry.age(register, now, began_at=0)


def test_dormancy_and_revival_are_told_once(register):
    later = 2 * tuned.LASTING_ROWS
    assert see(register, [0, 2], later) == [Event("dormant", 1)]
    assert see(register, [0, 2], later + 1) == []
    assert register.dormant.tolist() == [False, True, False]
    assert see(register, [1], later + 2) == [Event("revival", 1)]


def test_among_many_ids_a_longer_silence_is_usual(register):
    for _ in range(1_000):
        registry.new_id(register, 0, 0, on_probation=False)
    assert see(register, [0], 2 * tuned.LASTING_ROWS) == []


def test_a_dormant_id_stays_so_when_many_others_are_born(register):
    later = 2 * tuned.LASTING_ROWS
    assert see(register, [0, 2], later) == [Event("dormant", 1)]
    for _ in range(1_000):
        registry.new_id(register, 1, later, on_probation=True)
    assert see(register, [0], later + 1) == []


def test_a_long_dead_id_expires_and_is_never_given_again(register):
    events = see(register, [0, 1], tuned.LIFETIME_ROWS + 1)
    assert events == [Event("dormant", 2), Event("expiry", 2)]
    assert registry.new_id(register, 1, 0, on_probation=True) == 3


def test_the_last_ids_outlive_any_silence(register):
    assert "expiry" not in [event.kind for event in see(register, [], 2 * tuned.LIFETIME_ROWS)]


def test_a_merge_hands_on_its_size(register):
    register.sizes[:] = 5, 7, 11
    assert registry.merge(register, 0, into=2) == Event("merge", 0, 2)
    assert (register.ids.tolist(), register.sizes.tolist()) == ([1, 2], [7, 16])
