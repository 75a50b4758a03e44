from itertools import pairwise

import pytest

from tests.chaos.plan import (
    BROKER_FAULTS,
    CATCH_UP,
    OUTAGES,
    RESTORE_BROKER,
    VETERAN,
    WORKER_FAULTS,
    WORKERS,
    plan,
)


def test_a_seed_fixes_the_plan():
    assert list(plan(1, 50)) == list(plan(1, 50)) != list(plan(2, 50))


@pytest.mark.parametrize("seed", range(20))
def test_a_plan_has_every_fault_and_can_be_carried_out(seed):
    actions = list(plan(seed, 200))
    faults = [action.kind for action in actions if action.is_fault]
    assert (len(faults), set(faults)) == (200, {*WORKER_FAULTS, *BROKER_FAULTS})

    moves = {
        "add": ("absent", "running"),
        "remove": ("running", "absent"),
        "freeze": ("running", "frozen"),
        "thaw": ("frozen", "running"),
    }
    states = dict.fromkeys(range(WORKERS), "running")
    for _, kind, worker, _ in actions:
        if worker is not None:
            before, after = moves.get(kind, ("running", "running"))
            assert states.get(worker, "absent") == before
            states[worker] = after
            assert "running" in states.values()
    assert "frozen" not in states.values()
    assert {action.kind for action in actions if action.worker == VETERAN} == {"freeze", "thaw"}


@pytest.mark.parametrize("faults", [4, 10, 200])
@pytest.mark.parametrize("seed", range(6))
def test_one_broker_is_out_at_a_time_and_the_workers_get_over_it_unaided(seed, faults):
    is_out = False
    for action, following in pairwise(plan(seed, faults)):
        if action.kind in BROKER_FAULTS:
            assert not is_out
            assert following == CATCH_UP
            is_out = action.kind in OUTAGES
        elif action == RESTORE_BROKER:
            assert is_out
            is_out = False
    assert not is_out
