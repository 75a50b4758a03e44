"""The default for views, given a useless view, or its views or rows in another order."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.harness import Bench, Target, print_table, print_targets, view_accuracy
from benchmarks.harness.data import VIEW_ROWS, VIEW_SETS
from benchmarks.harness.protocol import view_orders
from benchmarks.harness.tables import with_mean
from viewkeel import ViewClusterer

NOISE_COLUMNS = 100
USELESS = {
    "noise": lambda view, rng: rng.standard_normal((len(view), NOISE_COLUMNS), np.float32),
    "shuffled rows": lambda view, rng: rng.permutation(view),
}


def run(bench: Bench) -> None:
    print_targets([_useless_views(bench), *_orders(bench)])


def _useless_views(bench: Bench) -> Target:
    data = bench.load("handwritten")
    places = {"first": 0, "in the middle": len(data.views) // 2, "last": len(data.views)}

    def outcome(kind: str | None, place: int, seed: int) -> list[float]:
        """The accuracy, and the weight of the view in that place."""
        shuffled, model = data.shuffled(seed), ViewClusterer(data.classes, random_state=seed)
        views = list(shuffled.views)
        if kind:
            views.insert(place, USELESS[kind](views[0], np.random.default_rng([seed, 1])))
        score = view_accuracy(model, replace(shuffled, views=views))
        return [score, list(model.view_weights_.values())[place]]

    clean = np.mean([outcome(None, 0, seed)[0] for seed in bench.seeds])
    rows = [
        [f"{kind}, {where}", *np.mean([outcome(kind, place, s) for s in bench.seeds], axis=0)]
        for kind in USELESS
        for where, place in places.items()
    ]
    header = ["Useless view", "Accuracy, %", "Its weight"]
    print_table(f"A useless view of {data.name}", header, [["none", clean, None], *rows])
    cost = clean - min(row[1] for row in rows)
    what = "Greatest cost of a useless view, points"
    return Target(what, cost, at_most=2, judged=bench.has("handwritten"))


def _orders(bench: Bench) -> list[Target]:
    rows = []
    for data in bench.sets(VIEW_SETS):
        scores = []
        for seed in bench.seeds:
            shuffled = data.shuffled(seed, VIEW_ROWS)
            orders = view_orders(shuffled, "auto")
            orders["rows sorted by class"] = shuffled.sorted_by_class()
            make = partial(ViewClusterer, data.classes, random_state=seed)
            scores.append([view_accuracy(make(), order) for order in orders.values()])
        rows.append([data.name, *np.mean(scores, axis=0)])
    rows = with_mean(rows)
    print_table("The order of the views, and of the rows: accuracy, %", ["Set", *orders], rows)
    _, *by_view_order, by_class = rows[-1]
    gaps = {
        "Range of the mean over the view orders, points": (np.ptp(by_view_order), 2),
        "Gain from rows sorted by class, points": (by_class - by_view_order[0], 1),
    }
    judged = bench.has(*VIEW_SETS)
    return [Target(what, gap, at_most=most, judged=judged) for what, (gap, most) in gaps.items()]
