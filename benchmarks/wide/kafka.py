"""Each shape through a worker and a real broker, as a backlog, until its labels are committed."""

from collections.abc import Iterable, Iterator

import numpy as np

from benchmarks.harness import Bench, LabelledSet, print_table
from benchmarks.kafka.journeys import latest_labels, named
from benchmarks.kafka.rig import Rig, rig
from benchmarks.wide.shapes import Shape, shapes
from deploy.kafka.broker import Broker
from viewkeel.client import batch_messages, view_messages
from viewkeel.scoring import accuracy

READY_ROWS = 16


def run(bench: Bench) -> None:
    with Broker() as broker:
        rows = [[name, *_both_modes(broker, shape)] for name, shape in shapes(bench).items()]
    batches = ["batches: rows a second", "In the second half", "Accuracy, %"]
    views = ["views: rows a second", "Seconds a view", "Accuracy, %"]
    print_table("Through Kafka", ["Shape", *batches, *views], rows)


def _both_modes(broker: Broker, shape: Shape) -> list[float]:
    data = shape.make()
    # Every message has all the views. A new stream would wait for more, and hide the work.
    settings = {"VIEWKEEL_BATCH_SIZE": str(shape.batch_rows), "VIEWKEEL_JOIN_WAIT": "0"}
    with rig(broker, "viewkeel", shape.clusters, environment=settings) as running:
        # A tiny stream of its own shows that the worker has started.
        running.send(
            ("ready", m) for m in view_messages("v", np.eye(READY_ROWS), range(READY_ROWS))
        )
        running.await_rows(READY_ROWS)
        return [figure for mode in (_batches, _views) for figure in mode(running, shape, data)]


def _batches(running: Rig, shape: Shape, data: LabelledSet) -> list[float]:
    half, seconds = len(data) // 2, []
    for rows in (range(half), range(half, len(data))):
        pieces = (batch_messages(named(piece), ids) for piece, ids in _cut(data, rows, shape))
        seconds.append(_seconds(running, "batches", pieces, len(rows)))
    return [len(data) / sum(seconds), len(rows) / seconds[-1], _accuracy(running, data)]


def _views(running: Rig, shape: Shape, data: LabelledSet) -> list[float]:
    """A row here is one item's one view, and each view brings a label for every item."""
    pieces = (
        view_messages(name, named(piece)[name], ids, len(data))
        for name in named(data)
        for piece, ids in _cut(data, range(len(data)), shape)
    )
    seconds = _seconds(running, "views", pieces, len(data) * shape.views) / shape.views
    return [len(data) / seconds, seconds, _accuracy(running, data)]


def _cut(data: LabelledSet, rows: range, shape: Shape) -> Iterator[tuple[LabelledSet, range]]:
    """A producer sends a batch's worth of rows at a time."""
    for start in range(0, len(rows), shape.batch_rows):
        ids = rows[start : start + shape.batch_rows]
        yield data.take(slice(ids.start, ids.stop)), ids


def _seconds(running: Rig, stream: str, pieces: Iterable[Iterable[bytes]], labels: int) -> float:
    messages = [(stream, message) for piece in pieces for message in piece]
    return labels / running.race(messages, labels)


def _accuracy(running: Rig, data: LabelledSet) -> float:
    """Later labels of an id replace those of any earlier step or stream."""
    return 100 * accuracy(data.truth, latest_labels(running, len(data)))
