"""Each shape through the Python interface, with its checkpoint; and many small streams."""

from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.harness import Bench, LabelledSet, in_fresh_process, print_table, stopwatch
from benchmarks.harness.measure import MB, resident_mb
from benchmarks.harness.peers import MiniBatchPeer
from benchmarks.wide.shapes import Shape, shapes
from viewkeel import BatchClusterer, ViewClusterer
from viewkeel.scoring import accuracy

STORAGE = ["Checkpoint, MB", "Save, ms", "Restore, ms"]
STREAMS, QUICK_STREAMS = 1_000, 10
SMALL_STREAM = Shape(rows=300, batch_rows=100, columns=16, classes=3)


def run(bench: Bench, folder: Path) -> None:
    batch_rows, view_rows = [], []
    for name, shape in shapes(bench).items():
        data = shape.make()
        batch_rows.append([name, *_batches(shape, data, folder / "checkpoint")])
        view_rows.append([name, *_views(shape, data, folder / "checkpoint")])
    speeds = ["Rows a second", "In the second half", "MiniBatchKMeans"]
    print_table(
        "Batches in Python",
        ["Shape", *speeds, "Accuracy, %", "MiniBatchKMeans, %", *STORAGE],
        batch_rows,
    )
    print_table("Views in Python", ["Shape", "Seconds a view", "Accuracy, %", *STORAGE], view_rows)
    streams = QUICK_STREAMS if bench.quick else STREAMS
    print_table(
        f"Streams of {SMALL_STREAM.rows} rows, all in memory",
        ["Streams", "Rows a second", "Peak memory, MB"],
        [[streams, *in_fresh_process(_many_streams, streams)]],
    )


def _batches(shape: Shape, data: LabelledSet, checkpoint: Path) -> list[float]:
    batches = data.batches(max(shape.rows // shape.batch_rows, 2))
    model, labels = BatchClusterer(shape.clusters), []
    times = [stopwatch(lambda v: labels.append(model.partial_fit_predict(v)), b) for b in batches]
    later = np.mean(times[len(times) // 2 :]) * len(times)

    peer = MiniBatchPeer(shape.classes)
    joined = (
        sparse.hstack(views, "csr") if shape.is_sparse else np.nan_to_num(np.hstack(views))
        for views in batches
    )
    theirs = []
    peer_seconds = sum(stopwatch(lambda r: theirs.append(peer.label_joined(r)), r) for r in joined)
    speeds = [shape.rows / seconds for seconds in (sum(times), later, peer_seconds)]
    scores = [100 * accuracy(data.truth, np.concatenate(found)) for found in (labels, theirs)]
    return [*speeds, *scores, *_store(model, checkpoint)]


def _views(shape: Shape, data: LabelledSet, checkpoint: Path) -> list[float]:
    model = ViewClusterer(shape.clusters)
    seconds = np.mean([stopwatch(model.add_view, view) for view in data.views])
    return [seconds, 100 * accuracy(data.truth, model.labels_), *_store(model, checkpoint)]


def _store(model: BatchClusterer | ViewClusterer, checkpoint: Path) -> list[float]:
    saving, restoring = stopwatch(model.save, checkpoint), stopwatch(model.load, checkpoint)
    return [checkpoint.stat().st_size / MB, 1000 * saving, 1000 * restoring]


def _many_streams(count: int) -> tuple[float, float]:
    batches = SMALL_STREAM.make().batches(SMALL_STREAM.rows // SMALL_STREAM.batch_rows)
    models = [BatchClusterer(SMALL_STREAM.clusters, random_state=seed) for seed in range(count)]
    seconds = sum(stopwatch(m.partial_fit_predict, views) for views in batches for m in models)
    return count * SMALL_STREAM.rows / seconds, resident_mb(peak=True)
