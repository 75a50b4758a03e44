"""Time and memory at ten times the rows, columns, views and streams, each in a fresh process."""

from dataclasses import replace
from pathlib import Path

from benchmarks.harness import (
    Bench,
    Target,
    in_fresh_process,
    print_table,
    print_targets,
    stopwatch,
)
from benchmarks.harness.measure import resident_mb
from benchmarks.scaling import LEEWAY
from benchmarks.wide.shapes import Shape, shapes
from viewkeel import BatchClusterer, ViewClusterer

FACTOR = 10
STREAMS, QUICK_STREAMS = 100, 1
SMALL_STREAM = Shape(rows=300, batch_rows=100, columns=16, classes=3)


def run(bench: Bench) -> None:
    usual, rows = shapes(bench)["usual"], []
    for mode in ("batches", "views"):
        before = in_fresh_process(_cost, mode, usual)
        for what in ("rows", "columns", "views"):
            size = FACTOR * getattr(usual, what)
            after = in_fresh_process(_cost, mode, replace(usual, **{what: size}))
            rows.append(_row(f"{mode}: {size:,} {what}", before, after))
    streams = QUICK_STREAMS if bench.quick else STREAMS
    costs = (in_fresh_process(_cost, "batches", SMALL_STREAM, n * streams) for n in (1, FACTOR))
    rows.append(_row(f"{FACTOR * streams:,} streams of {SMALL_STREAM.rows} rows", *costs))
    growth = "Times that of a tenth"
    header = ["Size", "Seconds", growth, "Peak memory besides the data, MB", growth]
    print_table("Ten times the size", header, rows)
    print_targets(
        Target(
            f"Greatest growth of {what} at ten times the size",
            max(row[column] for row in rows),
            at_most=FACTOR * LEEWAY,
            unit="x",
            judged=not bench.quick,
        )
        for what, column in (("time", 2), ("memory", 4))
    )


def _row(name: str, before: tuple[float, float], after: tuple[float, float]) -> list:
    return [name, after[0], after[0] / before[0], after[1], after[1] / before[1]]


def _cost(mode: str, shape: Shape, streams: int = 1) -> tuple[float, float]:
    """Seconds, and the megabytes that the models add to the process at its peak."""
    data = shape.make()
    if mode == "views":
        steps, pieces = [ViewClusterer(shape.clusters).add_view], data.views
    else:
        models = (BatchClusterer(shape.clusters, random_state=seed) for seed in range(streams))
        steps, pieces = [model.partial_fit_predict for model in models], shape.batches(data)
    # Linux then forgets the peak that making the data caused.
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_mb()
    seconds = sum(stopwatch(step, piece) for piece in pieces for step in steps)
    return seconds, resident_mb(peak=True) - before
