"""Whether a worker is getting on with its work, judged from what its loops report."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

from viewkeel.pipeline.observer import Stage

# Seconds for which a loop may be silent, and a stage may last, before it counts as stuck.
LOOP_PATIENCE = 90
STAGE_PATIENCE: dict[Stage, float] = {
    "decode": 300,
    "update": 3600,
    "predict": 3600,
    "snapshot": 300,
    # Under a quota, its transaction may be given up to a quarter of an hour.
    "commit": 1000,
    "checkpoint": 300,
    "restore": 900,
}
# Seconds without progress before a partition is not ready. A quiet one commits more often.
STALL_PATIENCE = 8


@dataclass
class Activity:
    """What one partition's thread was last known to be doing."""

    restoring: bool
    last_heard: float
    open_stages: dict[Stage, float] = field(default_factory=dict)
    # When the brokers last said where its input ends, and how far it was committed then.
    measured_at: float = inf
    position: int = -1
    # Since when it has had input to commit, or state to checkpoint, and has not done so.
    behind_since: float = inf
    unsaved_since: float = inf

    def stalls(self, now: float) -> list[str]:
        waits = {
            "a commit has been waiting for Kafka": self.open_stages.get("commit", inf),
            "input has been waiting with no commit": self.behind_since,
            "its broker has not answered": self.measured_at,
        }
        return ["restoring"] * self.restoring + [
            f"{what} for {now - since:.0f} s"
            for what, since in waits.items()
            if now - since > STALL_PATIENCE
        ]

    def overdue(self, now: float) -> list[str]:
        waits: list[tuple[str, float, float]] = [
            (stage, began, STAGE_PATIENCE[stage]) for stage, began in self.open_stages.items()
        ]
        idle_patience = STAGE_PATIENCE["restore"] if self.restoring else LOOP_PATIENCE
        return [
            f"{what} has been stuck for {now - since:.0f} s"
            for what, since, patience in waits or [("its loop", self.last_heard, idle_patience)]
            if now - since > patience
        ]


class Health:
    """Reports about a partition that is not held are ignored: they come late from its thread."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.joined = False
        self._clock = clock
        self._last_poll = clock()
        self._partitions: dict[int, Activity] = {}
        self._lock = threading.Lock()

    def polled(self) -> None:
        self._last_poll = self._clock()

    def hold(self, partition: int, *, restoring: bool) -> None:
        with self._lock:
            activity = self._partitions.setdefault(partition, Activity(restoring, 0))
            activity.restoring, activity.last_heard = restoring, self._clock()

    def release(self, partition: int) -> None:
        with self._lock:
            self._partitions.pop(partition, None)

    def holds(self, partition: int) -> bool:
        return partition in self._partitions

    def heard(self, partition: int, began: Stage | None = None, ended: Stage | None = None) -> None:
        with self._lock:
            if activity := self._partitions.get(partition):
                activity.last_heard = self._clock()
                if began:
                    activity.open_stages[began] = activity.last_heard
                if ended:
                    activity.open_stages.pop(ended, None)

    def measured(self, partition: int, position: int, end: int) -> None:
        with self._lock:
            if activity := self._partitions.get(partition):
                now = activity.measured_at = self._clock()
                since = activity.behind_since if position == activity.position else now
                activity.position = position
                activity.behind_since = min(since, now) if end > position else inf

    def state_changed(self, partition: int) -> None:
        if activity := self._partitions.get(partition):
            activity.unsaved_since = min(activity.unsaved_since, self._clock())

    def checkpointed(self, partition: int) -> None:
        if activity := self._partitions.get(partition):
            activity.unsaved_since = inf

    def checkpoint_delay(self) -> float:
        with self._lock:
            oldest = min((a.unsaved_since for a in self._partitions.values()), default=inf)
        return max(0.0, self._clock() - oldest)

    def why_not_live(self) -> list[str]:
        now = self._clock()
        with self._lock:
            causes = [
                f"partition {partition}: {cause}"
                for partition, activity in self._partitions.items()
                for cause in activity.overdue(now)
            ]
        if (silence := now - self._last_poll) > LOOP_PATIENCE:
            causes.append(f"the polling loop has been stuck for {silence:.0f} s")
        return causes

    def why_not_ready(self) -> list[str]:
        now = self._clock()
        with self._lock:
            causes = [
                f"partition {partition}: {cause}"
                for partition, activity in self._partitions.items()
                for cause in activity.stalls(now)
            ]
        if not self.joined:
            causes.append("not a member of the consumer group")
        return causes + self.why_not_live()
