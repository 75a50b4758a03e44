"""Each shape through the Python interface, with its checkpoint."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.harness import Bench, LabelledSet, print_table, stopwatch
from benchmarks.harness.measure import MB, SETTLING_SECONDS
from benchmarks.harness.peers import MiniBatchPeer
from benchmarks.wide.shapes import Shape, shapes
from viewkeel import BatchClusterer, ViewClusterer
from viewkeel.scoring import accuracy

STORAGE = ["Checkpoint, MB", "Save, ms", "Restore, ms"]


def run(bench: Bench, folder: Path) -> None:
    batch_rows, view_rows = [], []
    for name, shape in shapes(bench).items():
        data = shape.make()
        batch_rows.append([name, *_batches(shape, data, folder / "checkpoint")])
        view_rows.append([name, *_views(shape, data, folder / "checkpoint")])
    figures = ("Rows a second", "In the second half", "Accuracy, %")
    paired = [title for figure in figures for title in (figure, "MiniBatchKMeans")]
    print_table("Batches in Python", ["Shape", *paired, *STORAGE], batch_rows)
    print_table("Views in Python", ["Shape", "Seconds a view", "Accuracy, %", *STORAGE], view_rows)


def _batches(shape: Shape, data: LabelledSet, checkpoint: Path) -> list[float]:
    batches, model = shape.batches(data), BatchClusterer(shape.clusters)
    joined = (
        sparse.hstack(views, "csr") if shape.is_sparse else np.nan_to_num(np.hstack(views))
        for views in batches
    )
    ours = _stream(model.partial_fit_predict, batches, data)
    theirs = _stream(MiniBatchPeer(shape.classes).label_joined, joined, data)
    paired = [figure for pair in zip(ours, theirs, strict=True) for figure in pair]
    return [*paired, *_store(model, checkpoint)]


def _stream(label: Callable, batches: Iterable, data: LabelledSet) -> list[float]:
    """Rows a second in the whole stream and in its second half, and the accuracy."""
    time.sleep(SETTLING_SECONDS)
    labels = []
    times = [stopwatch(lambda batch: labels.append(label(batch)), batch) for batch in batches]
    half = len(times) // 2
    rates = [sum(map(len, labels[start:])) / sum(times[start:]) for start in (0, half)]
    return [*rates, 100 * accuracy(data.truth, np.concatenate(labels))]


def _views(shape: Shape, data: LabelledSet, checkpoint: Path) -> list[float]:
    model = ViewClusterer(shape.clusters)
    seconds = np.mean([stopwatch(model.add_view, view) for view in data.views])
    return [seconds, 100 * accuracy(data.truth, model.labels_), *_store(model, checkpoint)]


def _store(model: BatchClusterer | ViewClusterer, checkpoint: Path) -> list[float]:
    saving, restoring = stopwatch(model.save, checkpoint), stopwatch(model.load, checkpoint)
    return [checkpoint.stat().st_size / MB, 1000 * saving, 1000 * restoring]
