"""Checks the promise from the topics alone. It shares no code with the worker."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import msgpack
import numpy as np
from scipy.optimize import linear_sum_assignment

from tests.chaos.workload import BAD_HEADER
from tests.support.topics import Topics

ACCURACY_TOLERANCE = 0.02
EXAMPLES = 3
QUERY = "query"

# A stream, a view's name (None in a batch, QUERY in a query) and an id; or a bad message's origin.
Row = tuple


@dataclass
class History:
    """All that was committed. `inputs` maps a topic, partition and offset to its rows."""

    inputs: dict[tuple[str, int, int], list[Row]]
    labels: list[dict]
    metrics: list[dict]
    dead_letters: list[dict]


@dataclass
class Audit:
    rows: int
    steps: int
    lost: list[Row]
    doubled: list[Row]
    # Sound rows that got a dead letter, and outcomes for rows that nobody sent.
    wrong: list[Row]
    broken_lineages: list[str]
    accuracy: dict[str, float]

    def problems(self, undisturbed: Audit) -> list[str]:
        faulty = {"lost": self.lost, "doubled": self.doubled, "with a wrong outcome": self.wrong}
        found = [
            f"{len(rows):,} rows {what}, such as {rows[:EXAMPLES]}"
            for what, rows in faulty.items()
            if rows
        ]
        for stream, expected in undisturbed.accuracy.items():
            if abs((got := self.accuracy.get(stream, 0)) - expected) > ACCURACY_TOLERANCE:
                found.append(f"{stream}: accuracy {got:.1%}, and {expected:.1%} undisturbed")
        return found + self.broken_lineages


def read_history(topics: Topics) -> History:
    inputs = {}
    for message in topics.reader("input").drain() + topics.reader("queries").drain():
        origin = message.topic(), message.partition(), message.offset()
        if BAD_HEADER in (message.headers() or []):
            inputs[origin] = [origin]
        else:
            value, stream = msgpack.unpackb(message.value()), message.key().decode()
            view = QUERY if message.topic() == topics.name("queries") else value.get("name")
            inputs[origin] = [(stream, view, item) for item in value["ids"]]
    return History(inputs, *map(topics.read, ("labels", "metrics", "dead-letter")))


def audit(history: History, classes: Callable[[np.ndarray], np.ndarray]) -> Audit:
    sent = Counter(row for rows in history.inputs.values() for row in rows)
    views = {(step["stream"], step["step"]): step["view"] for step in history.metrics}
    outcomes: Counter[Row] = Counter()
    for message in history.labels:
        view = views.get((message["stream"], message["step"])) if message["learned"] else QUERY
        outcomes.update((message["stream"], view, item) for item in message["ids"])
    refused = []
    for letter in history.dead_letters:
        origin = tuple(letter["origin"][part] for part in ("topic", "partition", "offset"))
        rows = history.inputs.get(origin, [origin])
        outcomes.update(rows)
        refused += [(*row, letter["reason"]) for row in rows if row != origin]

    labels, metrics = by_stream(history.labels), by_stream(history.metrics)
    return Audit(
        rows=sent.total(),
        steps=len(history.metrics),
        lost=list(sent - outcomes),
        doubled=[row for row in outcomes - sent if row in sent],
        wrong=refused + [row for row in outcomes if row not in sent],
        broken_lineages=[
            f"{stream}: {flaw}"
            for stream in sorted(labels.keys() | metrics.keys())
            if (flaw := lineage_flaw(labels[stream], metrics[stream]))
        ],
        accuracy={stream: accuracy(own, classes) for stream, own in labels.items() if own},
    )


def by_stream(messages: list[dict]) -> dict[str, list[dict]]:
    streams = defaultdict(list)
    for message in messages:
        streams[message["stream"]].append(message)
    return streams


def lineage_flaw(labels: list[dict], metrics: list[dict]) -> str | None:
    """One lineage, whose steps count up from 1, each with its own labels and in order."""
    if len(lineages := {message["lineage"] for message in labels + metrics}) > 1:
        return f"it has {len(lineages)} lineages"
    for expected, step in enumerate(metrics, start=1):
        if step["step"] != expected:
            return f"step {step['step']} follows step {expected - 1}"
    if any(message["step"] > len(metrics) for message in labels if not message["learned"]):
        return "a query was answered by a step that was never committed"
    labels = [message for message in labels if message["learned"]]
    order = [message["step"] for message in labels]
    if order != sorted(order):
        return "its labels go back to an earlier step"
    unmatched = Counter({step["step"]: step["rows"] for step in metrics})
    for message in labels:
        unmatched[message["step"]] -= len(message["ids"])
    if steps := [step for step, rows in unmatched.items() if rows]:
        return f"labels and metrics disagree on the rows of steps {steps[:EXAMPLES]}"
    return None


def accuracy(labels: list[dict], classes: Callable[[np.ndarray], np.ndarray]) -> float:
    """Over every label ever published, under one matching of IDs to classes. -1 is wrong."""
    ids, given = (np.concatenate([message[key] for message in labels]) for key in ("ids", "labels"))
    truth = classes(ids)
    counts = np.zeros((given.max() + 2, truth.max() + 1))
    np.add.at(counts, (given + 1, truth), 1)
    clustered = counts[1:]
    return clustered[linear_sum_assignment(clustered, maximize=True)].sum() / len(ids)
