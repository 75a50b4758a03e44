"""Rows that fit no cluster: a new topic should get an ID of its own, and a stray none."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import mode

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import LabelledSet, Target, print_table
from benchmarks.streams.protocol import feed
from benchmarks.streams.sets import OUT_OF_SCOPE, Streams
from viewkeel import BatchClusterer
from viewkeel.model.types import NO_CLUSTER

BURST_ROWS, BURST_BATCH_ROWS = 20, 100
# Every tenth intent of clinc150 takes a turn as the new topic.
TOPICS = slice(1, None, 10)
CHANGES = ("birth", "split", "merge")


def bursts(streams: Streams) -> list[Target]:
    """The new topic is from another set."""
    return list(_burst_targets(streams, "bursts", "banking77", 90))


def near_bursts(streams: Streams) -> list[Target]:
    """The new topic is one of the stream's own intents, held back until then."""
    return list(_burst_targets(streams, "near bursts", "clinc150", 50))


def own_id(labels: np.ndarray, burst: np.ndarray, earlier: np.ndarray) -> int | None:
    """The ID that the rows at the places `burst` have won, if any.

    It is new, has half the burst's later rows, and has no more other rows than the burst's own.
    """
    later = labels[burst[len(burst) // 2 :]]
    label = mode(later.tolist())
    is_new = label != NO_CLUSTER and label not in earlier
    is_theirs = np.sum(labels[burst] == label) >= np.sum(labels == label) / 2
    return label if is_new and is_theirs and np.mean(later == label) >= 0.5 else None


def _burst_targets(streams: Streams, title: str, name: str, goal: int) -> Iterator[Target]:
    usual, donor = streams.first_view(name), streams.first_view("clinc150")
    for setting, clusters in (("no setting", "auto"), ("count given", usual.classes)):
        runs = [
            _one_burst(streams, clusters, usual, donor, topic)
            for topic in np.unique(donor.truth)[TOPICS].tolist()
        ]
        found, others = np.mean(runs, axis=0)
        yield Target(f"{title}, {setting}: found", 100 * found, goal, unit="%")
        yield Target(f"{title}, {setting}: other events a run", others, at_most=1)


def _one_burst(
    streams: Streams, clusters: int | str, usual: LabelledSet, donor: LabelledSet, topic: int
) -> tuple[bool, int]:
    """Whether the topic got an ID, and how many other births, splits and merges there were."""
    if usual.name == donor.name:
        usual = usual.take(usual.truth != topic)
    settled, span = streams.rows(8_000), streams.rows(2_000)
    model = BatchClusterer(clusters)
    earlier = feed(model, streams.from_the_start(usual.take(slice(settled)))).labels

    host = usual.take(slice(settled, settled + span))
    burst = np.sort(np.random.default_rng(topic).choice(span, BURST_ROWS, replace=False))
    rows = host.views[0].copy()
    rows[burst] = donor.views[0][donor.truth == topic][:BURST_ROWS]
    labels, events = feed(model, streams.batches(replace(host, views=[rows]), BURST_BATCH_ROWS))
    label = own_id(labels, burst, earlier)
    return label is not None, sum(e.kind in CHANGES and e.label != label for e in events)


def outliers(streams: Streams) -> list[Target]:
    """A settled model is asked about unseen rows of its intents, and rows that fit none."""
    data, settled = streams.first_view("clinc150"), streams.rows(12_000)
    learned, model = data.take(slice(settled)), BatchClusterer(data.classes)
    feed(model, streams.from_the_start(learned))
    rows = np.vstack([data.views[0][settled:], streams.read(OUT_OF_SCOPE).views[0]])
    in_scope = np.arange(len(rows)) < len(data) - settled

    answer = model.explain(rows)
    auroc = 100 * roc_auc_score(in_scope, answer.confidence)
    nearest_cosine = np.max(rows @ learned.views[0].T, axis=1)
    print_table(
        "Telling strays from other rows",
        ["Score", "AUROC, %"],
        [
            ["The confidence", auroc],
            ["The cosine to the nearest row seen", 100 * roc_auc_score(in_scope, nearest_cosine)],
        ],
    )
    refused = answer.labels == NO_CLUSTER
    return [
        Target("outliers: strays given -1", 100 * refused[~in_scope].mean(), 50, unit="%"),
        Target("outliers: others given -1", 100 * refused[in_scope].mean(), at_most=2, unit="%"),
        Target("outliers: AUROC of the confidence", auroc, 96, unit="%"),
    ]
