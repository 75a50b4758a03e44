"""The faults of a campaign, drawn from its seed before anything runs."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from deploy.kafka.cluster import NODE_IDS

WORKERS = 3
# One more place, for a worker to be added to the three.
PLACES = WORKERS + 1
# This worker is never ended, so that a leak has the whole run to show in it.
VETERAN = 0
PAUSE_SECONDS = (0.2, 2.6)
# The faults that pass before a frozen worker is thawed: some within its session, most after.
FROZEN_FOR = (1, 4)

WORKER_FAULTS = {
    "kill": 20,
    "wipe disk": 12,
    "corrupt disk": 6,
    "freeze": 20,
    "remove": 18,
    "add": 45,
}
# After one of these the broker stays out, while this many faults strike the workers.
OUTAGES = ("kill coordinator", "freeze broker", "lose broker", "kill readers' coordinator")
OUT_FOR = (4, 8)
BROKER_FAULTS = (*OUTAGES, "rolling restart", "crash broker")
# They take long, so they are dealt in turn: chance could leave a kind out, or double the run.
FIRST_BROKER_FAULT = 3
FAULTS_A_BROKER_FAULT = 14


class Action(NamedTuple):
    pause: float
    kind: str
    worker: int | None = None
    broker: int | None = None

    @property
    def is_fault(self) -> bool:
        return self.kind in WORKER_FAULTS or self.kind in BROKER_FAULTS


# The workers must recover unaided, or the next kill would hide one that hangs.
CATCH_UP = Action(0, "catch up")
RESTORE_BROKER = Action(0, "restore broker")


def plan(seed: int, faults: int) -> Iterator[Action]:
    """`faults` faults, with what undoes them. Some worker runs, and at most one broker is out."""
    rng = random.Random(seed)
    running, absent = list(range(WORKERS)), list(range(WORKERS, PLACES))
    thaws: dict[int, int] = {}
    restore_turn = None
    for turn in range(faults):
        dealt, since = divmod(turn - FIRST_BROKER_FAULT, FAULTS_A_BROKER_FAULT)
        if since == 0:
            kind = BROKER_FAULTS[(seed + dealt) % len(BROKER_FAULTS)]
            broker = rng.choice(NODE_IDS) if kind.endswith("broker") else None
            yield from (CATCH_UP, Action(rng.uniform(*PAUSE_SECONDS), kind, None, broker), CATCH_UP)
            if kind in OUTAGES:
                restore_turn = min(turn + rng.randint(*OUT_FOR), faults - 1)
        else:
            yield (fault := _worker_fault(rng, running, absent))
            if fault.kind == "freeze":
                thaws[fault.worker] = min(turn + rng.randint(*FROZEN_FOR), faults - 1)

        for due in [frozen for frozen, thaw_turn in thaws.items() if thaw_turn == turn]:
            running.append(due)
            yield Action(0, "thaw", due)
        if turn == restore_turn:
            yield from (CATCH_UP, RESTORE_BROKER, CATCH_UP)


def _worker_fault(rng: random.Random, running: list[int], absent: list[int]) -> Action:
    """Draws a fault that is possible now, and moves its worker between the lists."""
    mortal = [worker for worker in running if worker != VETERAN]
    targets = dict.fromkeys(WORKER_FAULTS, mortal) | {"freeze": running, "add": absent}
    if len(running) == 1:
        targets |= {"freeze": [], "remove": []}
    elif len(running) == 2 and not absent:
        # Or the veteran might be left alone, with nobody to add and no fault to draw.
        targets["freeze"] = []
    weights = [weight * bool(targets[kind]) for kind, weight in WORKER_FAULTS.items()]
    [kind] = rng.choices(list(WORKER_FAULTS), weights)
    worker = rng.choice(targets[kind])
    if kind in ("freeze", "remove"):
        running.remove(worker)
    if kind == "remove":
        absent.append(worker)
    elif kind == "add":
        absent.remove(worker)
        running.append(worker)
    return Action(rng.uniform(*PAUSE_SECONDS), kind, worker)
