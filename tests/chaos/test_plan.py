import pytest

from chaos.plan import WEIGHTS, WORKERS, plan


def test_a_seed_fixes_the_plan():
    assert list(plan(1, 50)) == list(plan(1, 50)) != list(plan(2, 50))


@pytest.mark.parametrize("seed", range(5))
def test_a_plan_has_every_fault_and_can_be_carried_out(seed):
    actions = list(plan(seed, 200))
    faults = [action.kind for action in actions if action.is_fault]
    assert (len(faults), set(faults)) == (200, set(WEIGHTS))

    moves = {
        "add": ("absent", "running"),
        "remove": ("running", "absent"),
        "freeze": ("running", "frozen"),
        "thaw": ("frozen", "running"),
    }
    states = dict.fromkeys(range(WORKERS), "running")
    for _, kind, worker in actions:
        if worker is not None:
            before, after = moves.get(kind, ("running", "running"))
            assert states.get(worker, "absent") == before
            states[worker] = after
            assert "running" in states.values()
    assert "frozen" not in states.values()
