"""Fresh topics, a program that works on them, and a count of what it has committed."""

import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from confluent_kafka import Consumer, Producer, TopicPartition

from deploy.kafka.broker import Broker
from deploy.processes import Process
from tests.support.topics import Topics

PATIENCE = 120
Keyed = tuple[str, bytes]


class Ids(msgspec.Struct):
    ids: list[int]


class Rig:
    def __init__(self, topics: Topics, process: Process, partitions: int) -> None:
        self.process = process
        self.labelled = 0
        self.outputs: list[bytes] = []
        self._input = topics.name("input")
        self.producer = Producer(topics.settings | {"queue.buffering.max.kbytes": 64 * 1024})
        self._holder = Producer(topics.settings | {"transactional.id": topics.prefix})
        self._holder.init_transactions(PATIENCE)
        self._consumer = Consumer(topics.settings | {"group.id": "rig", "fetch.wait.max.ms": 10})
        labels = topics.name("labels")
        self._consumer.assign([TopicPartition(labels, p, 0) for p in range(partitions)])

    def send(self, messages: Iterable[Keyed], **options) -> None:
        for key, value in messages:
            while True:
                try:
                    self.producer.produce(self._input, value, key, **options)
                    break
                except BufferError:
                    self.producer.poll(0.01)
        self.producer.flush()

    def race(self, messages: Iterable[Keyed], rows: int, **options) -> float:
        """Rows a second through a backlog. An open transaction hides it until it is all there."""
        self._holder.begin_transaction()
        self._holder.produce(self._input, b"", partition=0)
        self._holder.flush()
        self.send(messages, **options)
        self._holder.abort_transaction(PATIENCE)
        began = time.perf_counter()
        self.await_rows(rows)
        return rows / (time.perf_counter() - began)

    def poll(self, timeout: float) -> list[int]:
        """The ids in the next committed output, if there is one."""
        message = self._consumer.poll(timeout)
        if message is None or message.error():
            return []
        self.outputs.append(message.value())
        ids = msgspec.msgpack.decode(message.value(), type=Ids).ids
        self.labelled += len(ids)
        return ids

    def await_rows(self, rows: int) -> None:
        goal, deadline = self.labelled + rows, time.monotonic() + PATIENCE
        while self.labelled < goal:
            if self.poll(0.1):
                deadline = time.monotonic() + PATIENCE
            elif time.monotonic() > deadline or not self.process.running:
                raise TimeoutError(
                    f"{goal - self.labelled} rows short:\n{self.process.log()[-2000:]}"
                )

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.child.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def close(self) -> None:
        self.process.kill()
        self._consumer.close()


@contextmanager
def rig(
    broker: Broker,
    contestant: str,
    clusters: int | str,
    partitions: int = 1,
    environment: dict[str, str] | None = None,
) -> Iterator[Rig]:
    prefix = f"bench-{uuid.uuid4().hex[:8]}"
    with (
        Topics(broker.bootstrap_servers, prefix) as topics,
        tempfile.TemporaryDirectory() as folder,
    ):
        for kind in ("input", "labels"):
            topics.create(kind, partitions)
        arguments = [contestant, broker.bootstrap_servers, prefix, clusters, folder]
        # As a script: importing this package would load numpy before a program sets its threads.
        command = [sys.executable, Path(__file__).with_name("contestants.py"), *arguments]
        running = Rig(topics, Process(command, Path(folder) / "log", environment), partitions)
        running.process.start()
        try:
            yield running
        finally:
            running.close()
            topics.admin.delete_topics([topics.name("input")])[topics.name("input")].result()
