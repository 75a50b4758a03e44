"""The workers of one run, and what can be done to them."""

import random
import signal
from pathlib import Path

from chaos.plan import PLACES, WORKERS, Action
from chaos.workload import CLUSTERS, PARTITIONS
from deploy.kafka.broker import Broker
from deploy.processes import ROOT
from tests.support.topics import Topics
from tests.support.worker import Worker

SESSION_SECONDS = 3
SETTINGS = {
    "clusters": CLUSTERS,
    "partitions": PARTITIONS,
    "kafka_session_timeout_ms": SESSION_SECONDS * 1000,
    "kafka_heartbeat_interval_ms": 500,
}
# The second is a worker told to stop while Python was still starting.
CLEAN_EXITS = (0, -signal.SIGTERM)


class Fleet:
    """`problems` names every worker that ended unasked, or badly when asked."""

    def __init__(self, broker: Broker, topics: Topics, folder: Path, breakage: str | None) -> None:
        broken = {"module": "chaos.broken", "env": {"BREAKAGE": breakage, "PYTHONPATH": str(ROOT)}}
        options = SETTINGS | (broken if breakage else {})
        self.workers = [Worker(topics, folder / f"worker-{n}", **options) for n in range(PLACES)]
        self.members: list[Worker] = []
        self.problems: list[str] = []
        self._broker = broker

    def __enter__(self) -> "Fleet":
        self.restore_strength()
        return self

    def __exit__(self, *_: object) -> None:
        """Any worker that is still there is part of a failure, so its stacks are worth having."""
        for worker in self.members:
            worker.abort()

    def apply(self, action: Action) -> None:
        if action.worker is None:
            end = self._broker.kill if action.kind == "kill broker" else self._broker.stop
            end()
            self._broker.start()
            return
        worker = self.workers[action.worker]
        match action.kind:
            case "add":
                self.add(worker)
            case "remove":
                self.remove(worker)
            case "freeze":
                worker.freeze()
            case "thaw":
                worker.thaw()
            case "kill" | "wipe disk" | "corrupt disk":
                worker.kill()
                if action.kind == "wipe disk":
                    worker.wipe_disk()
                elif action.kind == "corrupt disk":
                    corrupt(worker.state_dir, random.Random(action.pause))
                worker.start()

    def add(self, worker: Worker) -> None:
        worker.start()
        self.members.append(worker)

    def remove(self, worker: Worker, *, clean: bool = True) -> None:
        if not clean:
            worker.kill()
        elif (code := worker.stop()) not in CLEAN_EXITS:
            self.problems.append(f"SIGTERM gave exit code {code}; see {worker.log_path}")
        self.members.remove(worker)

    def revive(self) -> None:
        for worker in self.members:
            if not worker.running:
                self.problems.append(f"a worker ended by itself; see {worker.log_path}")
                worker.start()

    def restore_strength(self) -> None:
        """Back to the first three workers, all ready."""
        self.revive()
        for place, worker in enumerate(self.workers):
            if place < WORKERS and worker not in self.members:
                self.add(worker)
            elif place >= WORKERS and worker in self.members:
                self.remove(worker)
        for worker in self.members:
            worker.wait_ready()

    def stop(self) -> None:
        self.revive()
        for worker in list(self.members):
            self.remove(worker)


def corrupt(folder: Path, rng: random.Random) -> None:
    """Flip one byte of every file."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and (content := bytearray(path.read_bytes())):
            content[rng.randrange(len(content))] ^= 0xFF
            path.write_bytes(content)
