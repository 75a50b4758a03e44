"""How long rows wait for their labels. Times are handed in, in seconds."""

import threading
from collections import defaultdict, deque
from typing import NamedTuple

STALL_LIMIT_SECONDS = 25


class Wait(NamedTuple):
    seconds: float
    flow: str
    began: float


class Waits:
    """A flow is a stream, or the queries to one. Its ticks are labelled in the order sent."""

    def __init__(self) -> None:
        self._unlabelled: dict[str, deque[tuple[int, float]]] = defaultdict(deque)
        self._ended: list[Wait] = []
        self._lock = threading.Lock()

    def sent(self, flow: str, tick: int, now: float) -> None:
        with self._lock:
            self._unlabelled[flow].append((tick, now))

    def labelled(self, flow: str, tick: int, now: float) -> None:
        """All of this flow up to `tick` has labels. The oldest of it has waited longest."""
        with self._lock:
            unlabelled = self._unlabelled[flow]
            if unlabelled and unlabelled[0][0] <= tick:
                self._ended.append(Wait(now - unlabelled[0][1], flow, unlabelled[0][1]))
            while unlabelled and unlabelled[0][0] <= tick:
                unlabelled.popleft()

    def open(self, now: float) -> list[Wait]:
        """The oldest unlabelled tick of each flow that has one."""
        with self._lock:
            oldest = {flow: ticks[0][1] for flow, ticks in self._unlabelled.items() if ticks}
        return [Wait(now - began, flow, began) for flow, began in oldest.items()]

    def longest(self, now: float) -> list[Wait]:
        """The longest wait of each stretch of time, longest first. Open waits count up to `now`."""
        kept: list[Wait] = []
        for wait in sorted(self.open(now) + self._ended, reverse=True):
            # Of the brief ones, only a run's very longest is of interest.
            if kept and wait.seconds < 1:
                break
            if not any(_overlap(wait, longer) for longer in kept):
                kept.append(wait)
        return kept


def describe(wait: Wait, actions: list[tuple[float, str]]) -> str:
    """The wait, with the last action before it and those during it."""
    before = [what for when, what in actions if when <= wait.began]
    during = [what for when, what in actions if 0 < when - wait.began < wait.seconds]
    text = f"{wait.seconds:.1f} s in {wait.flow}, after {before[-1] if before else 'the start'}"
    return text + (f" and through {'; '.join(during)}" if during else "")


def stalls(waits: list[Wait], actions: list[tuple[float, str]]) -> list[str]:
    too_long = [wait for wait in waits if wait.seconds > STALL_LIMIT_SECONDS]
    return [f"a stall of {describe(wait, actions)}" for wait in too_long]


def _overlap(one: Wait, other: Wait) -> bool:
    return one.began < other.began + other.seconds and other.began < one.began + one.seconds
