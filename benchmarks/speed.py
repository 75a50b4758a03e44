"""The default's speed on Fashion-MNIST, beside the peers."""

from functools import partial

import numpy as np

from benchmarks.harness import (
    Bench,
    LabelledSet,
    Target,
    batch_accuracy,
    print_table,
    print_targets,
    side_by_side,
    stopwatch,
)
from benchmarks.harness.peers import MiniBatchPeer, RefitPeer, RiverPeer
from viewkeel import BatchClusterer, ViewClusterer

BATCHES, EARLY_BATCHES = 30, 5
RIVER_ROWS = 200
VIEW_REPEATS = 3
JOINED, SCALED = "MiniBatchKMeans, given joined rows", "StandardScaler and MiniBatchKMeans"


def run(bench: Bench) -> None:
    data = bench.load("fashion").shuffled(0)
    batches, views = _batches(bench, data), _views(bench, data)
    _river(bench, data)
    overall, later = batches[SCALED] / batches["auto"], batches[JOINED] / batches["auto"]
    ratios = [
        (f"All batches: speed over {SCALED}", overall[0], 1),
        (f"Batches 6 to 30: speed over {JOINED}", later[1], 2),
        *(("Views: speed over KMeans refit", views, goal) for goal in (5, 15)),
    ]
    print_targets(Target(*ratio, unit="x", judged=bench.has("fashion")) for ratio in ratios)


def _batches(bench: Bench, data: LabelledSet) -> dict[str, np.ndarray]:
    """Each contestant's seconds for all the batches, and for the later ones."""
    k, batches = data.classes, data.batches(BATCHES)
    joined = [np.hstack(views) for views in batches]

    def seconds(label, inputs) -> list[float]:
        times = [stopwatch(label, batch) for batch in inputs]
        return [sum(times), sum(times[EARLY_BATCHES:])]

    results = side_by_side(
        {
            "auto": lambda: seconds(BatchClusterer(k).partial_fit_predict, batches),
            JOINED: lambda: seconds(MiniBatchPeer(k).label_joined, joined),
            "MiniBatchKMeans, joining the views": lambda: seconds(
                MiniBatchPeer(k).partial_fit_predict, batches
            ),
            SCALED: lambda: seconds(MiniBatchPeer(k, "standardised").partial_fit_predict, batches),
        },
        bench.repeats,
    )
    later_rows = len(data) * (1 - EARLY_BATCHES / BATCHES)
    print_table(
        f"{BATCHES} batches of {data.name}, all learning included",
        ["Model", "All, ms", "Batches 6 to 30, ms", "Rows a second in those"],
        [[name, *1000 * times, later_rows / times[1]] for name, times in results.items()],
    )
    return results


def _views(bench: Bench, data: LabelledSet) -> float:
    def seconds(make) -> list[float]:
        model = make(data.classes)
        return [stopwatch(model.add_view, view) for view in data.views]

    results = side_by_side(
        {"auto": partial(seconds, ViewClusterer), "KMeans refit": partial(seconds, RefitPeer)},
        min(bench.repeats, VIEW_REPEATS),
    )
    print_table(
        f"The views of {data.name}, with labels after each: seconds",
        ["Model", *(f"{view.shape[1]:,} columns" for view in data.views), "All"],
        [[name, *times, times.sum()] for name, times in results.items()],
    )
    return results["KMeans refit"].sum() / results["auto"].sum()


def _river(bench: Bench, large: LabelledSet) -> None:
    """river is too slow for the whole of the large set."""
    small, few = bench.load("handwritten"), large.take(slice(RIVER_ROWS))
    scores = [batch_accuracy(RiverPeer(small.classes, s), small.shuffled(s)) for s in bench.seeds]
    seconds = stopwatch(RiverPeer(large.classes).partial_fit_predict, few.views)
    print_table(
        "river",
        ["Model", f"Accuracy on {small.name}, %", f"Rows a second on {large.name}"],
        [["KMeans, standardised", np.mean(scores), len(few) / seconds]],
    )
