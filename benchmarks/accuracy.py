"""Accuracy on every set, in both modes, beside the peers."""

import warnings
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import (
    Bench,
    LabelledSet,
    Target,
    batch_accuracy,
    peers,
    print_table,
    print_targets,
    view_accuracy,
)
from benchmarks.harness.data import BATCH_SETS, VIEW_ROWS, VIEW_SETS
from benchmarks.harness.tables import with_mean
from viewkeel import BatchClusterer, ViewClusterer
from viewkeel.scoring import accuracy

FREE_COUNT = "auto, count not given"
# For each column, the scores of its variants.
Scores = dict[str, list[float]]


def run(bench: Bench) -> None:
    batches = _measure(bench, "Batches", BATCH_SETS, None, _batch_scores)
    views = _measure(bench, "Views", VIEW_SETS, VIEW_ROWS, _view_scores)
    print_targets(
        [
            *_targets(bench, "batches", batches, BATCH_SETS, "MiniBatchKMeans", 70, 94),
            *_targets(bench, "views", views, VIEW_SETS, "SpectralClustering", 72, 96),
        ]
    )


def _batch_scores(data: LabelledSet, seed: int) -> Scores:
    k, free = data.classes, BatchClusterer("auto", random_state=seed)
    models = {
        "auto": [BatchClusterer(k, random_state=seed)],
        FREE_COUNT: [free],
        "rtsc": [BatchClusterer(k, "rtsc", seed)],
        "MiniBatchKMeans": [peers.MiniBatchPeer(k, scaling, seed) for scaling in peers.SCALINGS],
    }
    scores = {name: [batch_accuracy(m, data) for m in listed] for name, listed in models.items()}
    return scores | {"count found": [len(free.clusters())]}


def _view_scores(data: LabelledSet, seed: int) -> Scores:
    def all_at_once(peer: Callable, scaling: str) -> float:
        rows = peers.joined(data.views, scaling, StandardScaler())
        # SpectralClustering warns of graphs in several pieces, and of its solver's tolerance.
        with warnings.catch_warnings(action="ignore"):
            return 100 * accuracy(data.truth, peer(data.classes, seed).fit_predict(rows))

    free = ViewClusterer("auto", random_state=seed)
    return {
        "auto": [view_accuracy(ViewClusterer(data.classes, random_state=seed), data)],
        FREE_COUNT: [view_accuracy(free, data)],
        "emimc": [view_accuracy(ViewClusterer(data.classes, "emimc", seed), data)],
        "KMeans": [all_at_once(peers.kmeans, scaling) for scaling in peers.SCALINGS],
        "SpectralClustering": [all_at_once(peers.spectral, s) for s in peers.SCALINGS[1:]],
        "count found": [len(free.clusters())],
    }


def _measure(
    bench: Bench, mode: str, names: tuple[str, ...], rows: int | None, score: Callable
) -> dict[str, dict[str, float]]:
    """Print and return, for each column and set, the best variant's mean over the seeds."""
    columns, classes = defaultdict(dict), {}
    for data in bench.sets(names):
        runs = [score(data.shuffled(seed, rows), seed) for seed in bench.seeds]
        classes[data.name] = data.classes
        for column in runs[0]:
            columns[column][data.name] = np.mean([run[column] for run in runs], axis=0).max()
    counts = columns.pop("count found")
    table = with_mean([[name, *(column[name] for column in columns.values())] for name in classes])
    for row, name in zip(table, [*classes, None], strict=True):
        row.append(name and f"{counts[name]:.0f} for {classes[name]}")
    print_table(f"{mode}: accuracy, %", ["Set", *columns, "Count found"], table)
    return columns


def _targets(
    bench: Bench,
    mode: str,
    columns: dict[str, dict[str, float]],
    names: tuple[str, ...],
    peer: str,
    goal: int,
    handwritten: int,
) -> list[Target]:
    auto, judged = columns["auto"], bench.has(*names)
    mean, free_mean = (np.mean(list(columns[column].values())) for column in ("auto", FREE_COUNT))
    lead, closest = min((auto[name] - columns[peer][name], name) for name in auto)
    first = next(iter(auto))
    return [
        Target(f"{mode}: mean", mean, goal, unit="%", judged=judged),
        Target(
            f"{mode}: {first}", auto[first], handwritten, unit="%", judged=bench.has("handwritten")
        ),
        Target(f"{mode}: least lead over {peer} ({closest}), points", lead, -3, judged=judged),
        Target(
            f"{mode}: cost of not giving the count, points",
            mean - free_mean,
            at_most=5,
            judged=judged,
        ),
    ]
