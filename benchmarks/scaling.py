"""Time, memory and state as a stream of batches goes on, and as views grow longer."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import (
    Bench,
    LabelledSet,
    Target,
    in_fresh_process,
    print_table,
    print_targets,
    stopwatch,
)
from benchmarks.harness.measure import MB, resident_mb
from viewkeel import BatchClusterer, ViewClusterer

PASSES = 10
# What still counts as flat, or as in proportion.
LEEWAY = 1.25
NARROW_COLUMNS = 224
JITTER = 0.02
SPARE_MB = 400


def run(bench: Bench) -> None:
    with TemporaryDirectory() as folder:
        print_targets([*_flatness(bench, Path(folder)), *_linearity(bench, Path(folder))])


def _flatness(bench: Bench, folder: Path) -> list[Target]:
    rows, targets = [], []
    for method in ("auto", "rtsc"):
        passes = in_fresh_process(_long_stream, bench, method, folder / "checkpoint")
        rows += [[method, *passes[place]] for place in (0, 1, PASSES // 2, -1)]
        growths = zip(("time", "memory", "checkpoint"), passes[-1][1:], passes[1][1:], strict=True)
        targets += [
            Target(
                f"{method}: {what}, last pass over second",
                last / early,
                at_most=LEEWAY,
                unit="x",
                judged=bench.has("fashion"),
            )
            for what, last, early in growths
        ]
    header = [
        "Method",
        "Batches",
        "Mean ms a batch",
        "Memory besides the data, MB",
        "Checkpoint, MB",
    ]
    print_table(f"{PASSES} passes over the large set", header, rows)
    return targets


def _long_stream(bench: Bench, method: str, checkpoint: Path) -> list[list]:
    """Each pass brings the same rows in another order."""
    data, rng = bench.load("fashion"), np.random.default_rng(0)
    model, count = BatchClusterer(data.classes, method), len(data.batches())
    data_mb, passes = sum(view.nbytes for view in data.views) / MB, []
    for done in range(0, PASSES * count, count):
        batches = (
            data.take(rows).views for rows in np.array_split(rng.permutation(len(data)), count)
        )
        seconds = np.mean([stopwatch(model.partial_fit_predict, views) for views in batches])
        model.save(checkpoint)
        memory, size = resident_mb() - data_mb, checkpoint.stat().st_size / MB
        passes.append([f"{done + 1} to {done + count}", 1000 * seconds, memory, size])
    return passes


def _linearity(bench: Bench, folder: Path) -> list[Target]:
    data = bench.load("fashion")
    cases = {"whole": (1, None), "narrow": (1, NARROW_COLUMNS), "long": (10, NARROW_COLUMNS)}
    results, rows, targets = {}, [], []
    for case, (copies, columns) in cases.items():
        paths = _write_views(data, copies, columns, folder)
        largest = max(path.stat().st_size for path in paths) / MB
        shape = f"{copies * len(data):,} rows, {'all' if columns is None else columns} columns"
        for method in ("auto", "emimc"):
            results[method, case] = in_fresh_process(_view_stream, paths, data.classes, method)
            rows.append([method, shape, largest, *results[method, case]])
            peak, most = results[method, case][1], round(2 * largest + SPARE_MB)
            targets.append((f"{method}: peak memory, {shape}", peak, most, " MB"))
    for method in ("auto", "emimc"):
        growths = np.divide(results[method, "long"], results[method, "narrow"])
        for what, growth in zip(("time", "memory"), growths, strict=True):
            targets.append((f"{method}: {what} at ten times the rows", growth, 10 * LEEWAY, "x"))
    header = ["Method", "Views", "Largest view, MB", "Seconds", "Peak memory, MB"]
    print_table(f"The views of {data.name}, one in memory at a time", header, sorted(rows))
    return [
        Target(what, measured, at_most=most, unit=unit, judged=bench.has("fashion"))
        for what, measured, most, unit in sorted(targets)
    ]


def _write_views(data: LabelledSet, copies: int, columns: int | None, folder: Path) -> list[Path]:
    """The views cut to evenly spaced columns, and lengthened by slightly different copies."""
    rng, paths = np.random.default_rng(0), []
    for place, view in enumerate(data.views):
        if columns and columns < view.shape[1]:
            view = view[:, np.linspace(0, view.shape[1] - 1, columns).astype(int)]
        jitter = JITTER * view.std(axis=0)
        more = (
            view + jitter * rng.standard_normal(view.shape, np.float32) for _ in range(1, copies)
        )
        paths.append(folder / f"view{place}.npy")
        np.save(paths[-1], np.ascontiguousarray(np.vstack([view, *more])))
    return paths


def _view_stream(paths: list[Path], clusters: int, method: str) -> tuple[float, float]:
    model = ViewClusterer(clusters, method)
    return sum(stopwatch(model.add_view, np.load(path)) for path in paths), resident_mb(peak=True)
