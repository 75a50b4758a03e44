"""The faults of a campaign, drawn from its seed before anything runs."""

import random
from collections.abc import Iterator
from typing import NamedTuple

WORKERS = 3
# One more place, for a worker to be added to the three.
PLACES = WORKERS + 1
PAUSE_SECONDS = (0.2, 2.6)
# The faults that pass before a frozen worker is thawed: some within its session, most after.
FROZEN_FOR = (1, 4)
# Now and then the workers must catch up unaided, or the next kill would hide one that hangs.
FAULTS_BETWEEN_CATCH_UPS = 15

WEIGHTS = {
    "kill": 20,
    "wipe disk": 12,
    "corrupt disk": 6,
    "freeze": 20,
    "remove": 18,
    "add": 45,
    "restart broker": 2,
    "kill broker": 2,
}


class Action(NamedTuple):
    pause: float
    kind: str
    worker: int | None = None

    @property
    def is_fault(self) -> bool:
        return self.kind in WEIGHTS


def plan(seed: int, faults: int) -> Iterator[Action]:
    """`faults` faults, with thaws and catch-ups. Some worker is always left running."""
    rng = random.Random(seed)
    running, absent = list(range(WORKERS)), list(range(WORKERS, PLACES))
    thaws: dict[int, int] = {}
    for turn in range(faults):
        spare = running if len(running) > 1 else []
        targets = {kind: [None] if "broker" in kind else running for kind in WEIGHTS}
        targets |= {"freeze": spare, "remove": spare, "add": absent}
        [kind] = rng.choices(list(WEIGHTS), [w * bool(targets[k]) for k, w in WEIGHTS.items()])
        worker = rng.choice(targets[kind])
        yield Action(rng.uniform(*PAUSE_SECONDS), kind, worker)

        if kind in ("freeze", "remove", "add"):
            targets[kind].remove(worker)
        if kind == "freeze":
            thaws[worker] = min(turn + rng.randint(*FROZEN_FOR), faults - 1)
        elif kind in ("remove", "add"):
            (absent if kind == "remove" else running).append(worker)
        for due in [frozen for frozen, thaw_turn in thaws.items() if thaw_turn == turn]:
            running.append(due)
            yield Action(0, "thaw", due)
        if "broker" in kind or (turn + 1) % FAULTS_BETWEEN_CATCH_UPS == 0:
            yield Action(0, "catch up")
