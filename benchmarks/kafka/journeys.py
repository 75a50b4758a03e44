"""Whole jobs through a worker: accuracy across a kill, and memory under pressure."""

import time

import msgpack
import numpy as np

from benchmarks.harness import Bench, LabelledSet, Target, print_table, print_targets
from benchmarks.kafka.loads import stretched
from benchmarks.kafka.rig import Rig, rig
from deploy.kafka.broker import Broker
from viewkeel.client import batch_messages, view_messages
from viewkeel.scoring import accuracy

STREAM_ROWS = 400


def run(bench: Bench, broker: Broker) -> None:
    rows = [
        [data.name, mode.__name__, *through_a_kill(broker, data.shuffled(0), mode)]
        for data in bench.sets(("handwritten", "fashion"))
        for mode in (batches, views)
    ]
    print_table("Through a kill -9 halfway", ["Set", "Mode", "Accuracy, %", "Peak MB"], rows)
    streams = 20 if bench.quick else 1000
    many_rate, many_peak = many_streams(broker, bench.load("segment"), streams)
    backlog_peak = long_backlog(broker, bench.load("fashion").shuffled(0), 2 if bench.quick else 10)
    print_table(
        "Many streams", ["Streams", "Rows a second, first solves included"], [[streams, many_rate]]
    )
    judged = bench.has("fashion", "segment")
    print_targets(
        [
            Target(f"{streams:,} small streams, peak", many_peak, None, 2000, " MB", judged),
            Target("300 wide batches, as a backlog, peak", backlog_peak, None, 1000, " MB", judged),
        ]
    )


def named(data: LabelledSet) -> dict[str, np.ndarray]:
    return {f"view{v}": view for v, view in enumerate(data.views)}


def batches(data: LabelledSet) -> tuple[list[bytes], int]:
    """The messages, and how many labels they will get."""
    return list(batch_messages(named(data), range(len(data)))), len(data)


def views(data: LabelledSet) -> tuple[list[bytes], int]:
    ids = range(len(data))
    messages = [m for name, view in named(data).items() for m in view_messages(name, view, ids)]
    return messages, len(data) * len(data.views)


def through_a_kill(broker: Broker, data: LabelledSet, mode) -> tuple[float, float]:
    messages, labels = mode(data)
    half = len(messages) // 2
    with rig(broker, "viewkeel", data.classes) as running:
        running.send(("s", value) for value in messages[:half])
        running.await_rows(1)
        peak = running.peak_megabytes()
        running.process.kill()
        running.process.start()
        running.send(("s", value) for value in messages[half:])
        running.await_rows(labels - running.labelled)
        return 100 * accuracy(data.truth, latest_labels(running, len(data))), max(
            peak, running.peak_megabytes()
        )


def latest_labels(running: Rig, rows: int) -> np.ndarray:
    labels = np.full(rows, -1)
    for output in map(msgpack.unpackb, running.outputs):
        labels[output["ids"]] = output["labels"]
    return labels


def many_streams(broker: Broker, data: LabelledSet, streams: int) -> tuple[float, float]:
    (message,), _ = batches(stretched(data, STREAM_ROWS))
    with rig(broker, "viewkeel", data.classes, partitions=4) as running:
        began = time.perf_counter()
        running.send((f"stream-{number}", message) for number in range(streams))
        running.await_rows(streams * STREAM_ROWS)
        return streams * STREAM_ROWS / (time.perf_counter() - began), running.peak_megabytes()


def long_backlog(broker: Broker, data: LabelledSet, rounds: int) -> float:
    """All of it is there at once, as from a producer of unbounded speed."""
    messages, rows = batches(data)
    with rig(broker, "viewkeel", data.classes) as running:
        running.process.freeze()
        running.send(("s", value) for value in messages * rounds)
        running.process.thaw()
        running.await_rows(rounds * rows)
        return running.peak_megabytes()
