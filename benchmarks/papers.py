"""The papers' methods beside their plain transcriptions, and EMIMC's dependence on order."""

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
    view_accuracy,
)
from benchmarks.harness.protocol import view_orders
from tests.reference.emimc import PlainEmimc
from tests.reference.rtsc import PlainRtsc
from viewkeel import BatchClusterer, ViewClusterer

# For each method: how it is scored, the product, the transcription, and the two targets.
METHODS = {
    "rtsc": (batch_accuracy, BatchClusterer, PlainRtsc, 78, 5),
    "emimc": (view_accuracy, ViewClusterer, PlainEmimc, 79, 13),
}
# Accuracy in Table 2 of the EMIMC paper.
PUBLISHED = {"handwritten": "99.79", "proteinfold": "64.06"}
REPEATS = 3


def run(bench: Bench) -> None:
    small, large = bench.load("handwritten"), bench.load("fashion").shuffled(0)
    rows, targets = [], []
    for method, (score, product, plain, least_accuracy, least_ratio) in METHODS.items():
        tuned = partial(_tuned, product, method)
        accuracies = [
            np.mean([score(make(small.classes, s), small.shuffled(s)) for s in bench.seeds])
            for make in (tuned, plain)
        ]
        # A transcription takes long enough for one run to do.
        seconds = [
            _seconds(score, make, large, repeats)
            for make, repeats in ((tuned, min(bench.repeats, REPEATS)), (plain, 1))
        ]
        rows.append([method, *accuracies, *seconds])
        targets += [
            Target(
                f"{method}: accuracy on {small.name}",
                accuracies[0],
                least_accuracy,
                unit="%",
                judged=bench.has("handwritten"),
            ),
            Target(
                f"{method}: speed over its transcription",
                seconds[1] / seconds[0],
                least_ratio,
                unit="x",
                judged=bench.has("fashion"),
            ),
        ]
    header = ["Method", f"{small.name}, %", "plain", f"{large.name}, seconds", "plain"]
    print_table("Beside the plain float64 transcriptions", header, rows)
    sets = list(bench.sets(tuple(PUBLISHED)))
    _row_order(sets)
    _view_order(sets)
    print_targets(targets)


def _tuned(product: type, method: str, clusters: int, seed: int):
    return product(clusters, method, seed)


def _seconds(score, make, data: LabelledSet, repeats: int) -> float:
    return side_by_side({"": lambda: stopwatch(score, make(data.classes, 0), data)}, repeats)[""]


def _row_order(sets: list[LabelledSet]) -> None:
    rows = [
        [data.name, PUBLISHED.get(data.name)]
        + [
            view_accuracy(
                ViewClusterer(data.classes, "emimc", 0, {"along_samples": along}), ordered
            )
            for along in (True, False)
            for ordered in (data.shuffled(0).sorted_by_class(), data.shuffled(0))
        ]
        for data in sets
    ]
    header = ["Along samples, sorted", "Along samples, shuffled", "Default, sorted", "shuffled"]
    print_table("emimc and the order of the rows: accuracy, %", ["Set", "Paper", *header], rows)


def _view_order(sets: list[LabelledSet]) -> None:
    rows = []
    for data in sets:
        orders = view_orders(data.shuffled(0), "emimc")
        scores = [view_accuracy(ViewClusterer(data.classes, "emimc"), o) for o in orders.values()]
        rows.append([data.name, *scores])
    print_table("emimc and the order of the views: accuracy, %", ["Set", *orders], rows)
