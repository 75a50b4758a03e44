"""Accuracy over each whole stream, with and without a count, beside the peers."""

from dataclasses import replace

import numpy as np

from benchmarks.harness import LabelledSet, Target, peers, print_table
from benchmarks.harness.tables import with_mean
from benchmarks.streams.protocol import feed, percent_right
from benchmarks.streams.sets import STREAMS, TEXT_STREAMS, Streams
from viewkeel import BatchClusterer

GRANULARITIES = ("coarse", "medium", "fine")
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
SEEDS = 2
GIVEN, NO_SETTING, BEST = "count given", "no setting", "best granularity"


def measure(streams: Streams) -> list[Target]:
    given = {name: _count_given(streams, name) for name in streams.names}
    targets = _report(streams, "Count given", given, STREAMS, {GIVEN: 73})
    if free := {name: _count_free(streams, name) for name in given if name in TEXT_STREAMS}:
        targets += _report(streams, "No count", free, TEXT_STREAMS, {NO_SETTING: 67, BEST: 72})
    return targets


def _report(
    streams: Streams,
    title: str,
    scores: dict[str, dict[str, float]],
    set_on: tuple[str, ...],
    goals: dict[str, int],
) -> list[Target]:
    columns = list(next(iter(scores.values())))
    table = with_mean([[name, *own.values()] for name, own in scores.items()])
    print_table(f"{title}: accuracy, %", ["Stream", *columns], table)
    means, judged = dict(zip(columns, table[-1][1:], strict=True)), streams.has(*set_on)
    return [
        Target(f"mean accuracy, {column}", means[column], goal, unit="%", judged=judged)
        for column, goal in goals.items()
    ]


def _count_given(streams: Streams, name: str) -> dict[str, float]:
    data = streams.load(name)
    kmeans = [
        _on_arrival(streams, data, rows, peers.MiniBatchPeer(data.classes))
        for rows in _scalings(data)
    ]
    return {GIVEN: _ours(streams, name, data.classes), "MiniBatchKMeans": max(kmeans)}


def _count_free(streams: Streams, name: str) -> dict[str, float]:
    data = streams.load(name)
    levels = {level: _ours(streams, name, "auto", granularity=level) for level in GRANULARITIES}
    leader = [
        _on_arrival(streams, data, rows, peers.LeaderPeer(threshold))
        for rows in _scalings(data)
        for threshold in THRESHOLDS
    ]
    scores = {NO_SETTING: _ours(streams, name, "auto"), **levels, BEST: max(levels.values())}
    scores["leader rule"] = max(leader)
    if streams.with_evoc:
        scores["EVoC"] = percent_right(data.truth, peers.evoc_labels(peers.unit_rows(data.views)))
    return scores


def _ours(streams: Streams, name: str, clusters: int | str, **settings: str) -> float:
    scores = []
    for seed in streams.bench.seeds[:SEEDS]:
        data = streams.load(name, seed)
        model = BatchClusterer(clusters, random_state=seed, **settings)
        scores.append(percent_right(data.truth, feed(model, streams.from_the_start(data)).labels))
    return np.mean(scores)


def _on_arrival(streams: Streams, data: LabelledSet, rows: np.ndarray, peer) -> float:
    batches = streams.from_the_start(replace(data, views=[rows]))
    labels = [peer.label_joined(*batch.values()) for batch in batches]
    return percent_right(data.truth, np.concatenate(labels))


def _scalings(data: LabelledSet) -> list[np.ndarray]:
    """Means and deviations are of the whole stream: hindsight, in the peers' favour."""
    centred = [view - view.mean(axis=0) for view in data.views]
    spread_alike = [view / np.maximum(view.std(axis=0), 1e-9) for view in data.views]
    return [peers.unit_rows(views) for views in (data.views, centred, spread_alike)]
