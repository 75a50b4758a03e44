"""Items in plain clusters, and the check that a stream's outputs keep the delivery promise."""

from collections import Counter

import numpy as np

from tests.support.topics import batch_message, view_message
from viewkeel.scoring import accuracy

CLUSTERS = 3
WIDTHS = {"text": 6, "image": 4}


def truth(ids):
    return np.array([hash((int(i), 1)) % CLUSTERS for i in ids])


def views(ids, widths=WIDTHS):
    """The same id gives a point of the same cluster, whichever call asks for it."""
    noise = np.random.default_rng(list(ids)[:1])
    return {
        name: (
            8 * np.eye(CLUSTERS, width)[truth(ids)] + noise.normal(size=(len(ids), width))
        ).astype(np.float32)
        for name, width in widths.items()
    }


def wide(ids, columns=1000):
    """One view in which every column tells the clusters apart."""
    return np.tile(views(ids, {"narrow": 4})["narrow"], columns // 4)


def wide_batches(ids, rows=100, columns=1000):
    return [batch_message(some, {"wide": wide(some, columns)}) for some in cut(ids, rows)]


def wide_slices(name, ids, rows=50, columns=1000):
    return [view_message(name, len(ids), some, wide(some, columns)) for some in cut(ids, rows)]


def cut(ids, rows):
    return [ids[start : start + rows] for start in range(0, len(ids), rows)]


def batches(ids, rows=100, widths=WIDTHS):
    return [batch_message(some, views(some, widths)) for some in cut(ids, rows)]


def slices(name, ids, rows=50, width=5):
    return [
        view_message(name, len(ids), some, views(some, {name: width})[name])
        for some in cut(ids, rows)
    ]


def assert_one_history(outputs):
    steps = [output["step"] for output in outputs if not output.get("first_row")]
    assert steps == list(range(1, len(steps) + 1))
    assert len({output["lineage"] for output in outputs}) == 1


def assert_labelled_once(outputs, ids):
    """Each id once, from one unbroken history, and under IDs that kept their meaning."""
    labelled = [item for output in outputs for item in output["ids"]]
    assert Counter(labelled) == Counter(ids)
    assert_one_history(outputs)
    labels = np.concatenate([output["labels"] for output in outputs])
    assert accuracy(truth(labelled), labels) > 0.95
