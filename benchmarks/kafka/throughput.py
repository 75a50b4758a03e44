"""Rows a second through a backlog, after a warm-up, until the last label is committed."""

import json
from functools import partial

from benchmarks.harness import Bench, Target, print_table, print_targets, side_by_side
from benchmarks.kafka import loads
from benchmarks.kafka.loads import NARROW, WARM_UP_ROWS, WIDE, Load
from benchmarks.kafka.rig import rig
from deploy.kafka.broker import Broker

CONTESTANTS = {
    "viewkeel": "viewkeel",
    "quix": "Quix Streams with MiniBatchKMeans",
    "quix_on_one_thread": "the same, with one thread for the model",
    "quix_plainly": "the same, joining a batch with `concatenate` and `hstack`",
    "bare": "bare consume and decode",
    "stateless": "viewkeel without state writes",
    "unguarded": "viewkeel without state writes or transactions",
}
REPEATS = 3


def run(bench: Bench, broker: Broker) -> dict[str, tuple[Load, float]]:
    """Returns each load, and viewkeel's rate on it."""
    traffic = {WIDE: loads.wide(bench), NARROW: loads.narrow(bench)}
    rates = {
        shape: side_by_side(
            {name: partial(rate, broker, name, load) for name in CONTESTANTS},
            min(REPEATS, bench.repeats),
        )
        for shape, load in traffic.items()
    }
    rows = [
        [title, *(rates[shape][name] for shape in rates)] for name, title in CONTESTANTS.items()
    ]
    print_table("Rows a second", ["Program", *rates], rows)
    judged = bench.has("fashion", "segment")
    print_targets(
        Target(f"{shape}, over {peer}", r["viewkeel"] / theirs, goal, None, "x", judged)
        for shape, r in rates.items()
        for peer, theirs, goal in (
            ("the fastest Quix Streams", max(r[name] for name in r if "quix" in name), 2),
            ("the bare loop", r["bare"], 0.5),
        )
    )
    other_shapes(bench, broker)
    return {shape: (load, rates[shape]["viewkeel"]) for shape, load in traffic.items()}


def rate(broker: Broker, contestant: str, load: Load, **options) -> float:
    with rig(broker, contestant, load.clusters) as running:
        running.send(load.warm_up, **options)
        running.await_rows(WARM_UP_ROWS)
        return running.race(load.timed, load.rows, **options)


def other_shapes(bench: Bench, broker: Broker) -> None:
    data = loads.stretched(bench.load("segment"), 14_000 if bench.quick else 110_000)

    def as_json(ids, views):
        lists = {name: view.tolist() for name, view in views.items()}
        return json.dumps({"type": "batch", "ids": list(ids), "views": lists}).encode()

    plain = loads.load_of(data, 1)
    apart = [loads.load_of(data, 1, views_of=lambda _, v=v: [v]) for v in range(len(data.views))]
    json_header = [("content-type", b"application/json")]

    def joined_rate() -> float:
        with rig(broker, "viewkeel", data.classes) as running:
            running.send(m for some in zip(*(a.warm_up for a in apart), strict=True) for m in some)
            running.await_rows(WARM_UP_ROWS)
            pieces = zip(*(a.timed for a in apart), strict=True)
            return running.race((m for some in pieces for m in some), plain.rows)

    rows = [
        ["100 rows a message", rate(broker, "viewkeel", loads.load_of(data, 100))],
        [
            "JSON, one a message",
            rate(broker, "viewkeel", loads.load_of(data, 1, as_json), headers=json_header),
        ],
        ["each view in a message of its own, joined by id", joined_rate()],
    ]
    print_table("Other shapes of narrow rows, one run each", ["Shape", "Rows a second"], rows)
