"""A run under faults, then the same input with none."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgpack

from chaos.auditor import Audit, audit, read_history
from chaos.fleet import Fleet
from chaos.plan import WORKERS, Action
from chaos.workload import (
    BATCH_STREAMS,
    PARTITIONS,
    ROWS_A_TICK,
    VIEW_STREAMS,
    SteadyProducer,
    Workload,
    view_name,
)
from deploy.kafka.broker import Broker
from deploy.processes import wait_until
from tests.support.topics import TIMEOUT, Topics

CATCH_UP_SECONDS = 120


class Progress:
    """How far each stream's committed output has come."""

    def __init__(self, topics: Topics) -> None:
        self._labels, self._metrics = topics.reader("labels"), topics.reader("metrics")
        self._read = 0
        self._ticks = dict.fromkeys(BATCH_STREAMS, -1)

    def fresh_labels(self) -> bool:
        """Whether any labels have come since the last look."""
        self._labels.poll(0.01)
        fresh, self._read = self._labels.messages[self._read :], len(self._labels.messages)
        for value in (msgpack.unpackb(message.value()) for message in fresh):
            if value["stream"] in self._ticks:
                self._ticks[value["stream"]] = max(value["ids"]) // ROWS_A_TICK
        return bool(fresh)

    def wait_for_batches(self, tick: int) -> None:
        def reached() -> bool:
            self.fresh_labels()
            return min(self._ticks.values()) >= tick

        wait_until(reached, f"the labels of tick {tick} in every stream", CATCH_UP_SECONDS)

    def wait_for_views(self, tick: int) -> None:
        awaited = {(stream, view_name(tick)) for stream in VIEW_STREAMS}
        self._metrics.until(
            lambda steps: awaited <= {(step["stream"], step["view"]) for step in steps},
            CATCH_UP_SECONDS,
        )


@dataclass
class Campaign:
    broker: Broker
    folder: Path
    seed: int
    say: Callable[[str], None] = print

    faults: Counter[str] = field(default_factory=Counter)
    # Faults that came after fresh labels, and so struck a system at work.
    faults_in_flow: int = 0
    # Seconds from a worker's signal until every stream has labels for rows sent after its end.
    recoveries: dict[str, list[float]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    ticks: int = 0

    def __post_init__(self) -> None:
        self._workload = Workload(self.seed)

    def disturbed(
        self, actions: Iterable[Action], trials: int = 0, breakage: str | None = None
    ) -> Audit:
        with self._workers("disturbed", breakage) as (topics, fleet):
            progress = Progress(topics)
            producer = SteadyProducer(self._workload, topics)
            producer.start()
            try:
                for action in actions:
                    self._take(action, fleet, progress, producer)
                for trial in range(trials):
                    self._time_recovery("hand-over", trial, fleet, progress, producer)
                    self._time_recovery("kill", trial, fleet, progress, producer)
                fleet.restore_strength()
            finally:
                producer.finish()
            self.ticks = producer.ticks
            return self._conclude(topics, fleet, progress)

    def undisturbed(self) -> Audit:
        """The input of the disturbed run, sent at full speed."""
        with self._workers("undisturbed", None) as (topics, fleet):
            for tick in range(self.ticks):
                self._workload.send(topics, tick)
            return self._conclude(topics, fleet, Progress(topics))

    @contextmanager
    def _workers(self, run: str, breakage: str | None) -> Iterator[tuple[Topics, Fleet]]:
        with Topics(self.broker.bootstrap_servers, f"{run}-{uuid.uuid4().hex[:8]}") as topics:
            topics.create("input", PARTITIONS)
            with Fleet(self.broker, topics, self.folder / run, breakage) as fleet:
                yield topics, fleet
            self.problems += fleet.problems

    def _take(
        self, action: Action, fleet: Fleet, progress: Progress, producer: SteadyProducer
    ) -> None:
        time.sleep(action.pause)
        if action.is_fault:
            self.faults[action.kind] += 1
            self.faults_in_flow += progress.fresh_labels()
        target = "" if action.worker is None else f", worker {action.worker}"
        when = time.strftime("%H:%M:%S", time.gmtime())
        self.say(f"{when} {self.faults.total():>4} {action.kind}{target}")
        fleet.revive()
        if action.kind == "catch up":
            progress.wait_for_batches(producer.ticks)
        else:
            fleet.apply(action)

    def _time_recovery(
        self, kind: str, trial: int, fleet: Fleet, progress: Progress, producer: SteadyProducer
    ) -> None:
        fleet.restore_strength()
        for worker in fleet.members:
            worker.wait_for(lambda w=worker: w.metric("viewkeel_streams"), "it had work")
        progress.wait_for_batches(producer.ticks)
        began = time.monotonic()
        fleet.remove(fleet.workers[trial % WORKERS], clean=kind == "hand-over")
        progress.wait_for_batches(producer.ticks)
        self.recoveries.setdefault(kind, []).append(time.monotonic() - began)
        self.say(f"labels flowed {self.recoveries[kind][-1]:.1f} s after a {kind}")

    def _conclude(self, topics: Topics, fleet: Fleet, progress: Progress) -> Audit:
        topics.producer.flush(TIMEOUT)
        # What never comes is for the auditor to report.
        with suppress(TimeoutError):
            progress.wait_for_batches(self.ticks - 1)
            progress.wait_for_views(self.ticks - 1)
        fleet.stop()
        return audit(read_history(topics), self._workload.classes)
