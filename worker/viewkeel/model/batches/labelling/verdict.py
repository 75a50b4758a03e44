"""Each row's answer: from the glance where that settles it, and from the labeller where not."""

import msgspec
import numpy as np

from viewkeel.model.batches.labelling.glance import Glimpse
from viewkeel.model.batches.labelling.labeller import Labeller, Reading
from viewkeel.model.types import Views


class Verdict(msgspec.Struct):
    clusters: np.ndarray
    confidence: np.ndarray
    outliers: np.ndarray
    legible: np.ndarray
    # Rows by the labeller's views.
    present: np.ndarray
    # The numbers of the rows that the labeller has read, and what it made of them.
    read: np.ndarray
    reading: Reading


def judge(labeller: Labeller, views: Views, glimpse: Glimpse | None, wanted: np.ndarray) -> Verdict:
    """The labeller also reads the rows that `wanted` marks, but that changes no answer."""
    rows = len(wanted)
    read = np.arange(rows) if glimpse is None else np.flatnonzero(wanted | ~glimpse.settled)
    some = views if len(read) == rows else {name: data[read] for name, data in views.items()}
    reading = labeller.read(some, len(read))
    found = (
        reading.clusters,
        reading.confidence,
        reading.outliers,
        reading.legible,
        reading.codes.present,
    )
    if glimpse is None:
        return Verdict(*found, read, reading)
    present = np.ones((rows, len(labeller.view_names)), bool)
    answers = (
        glimpse.clusters,
        glimpse.confidence,
        np.zeros(rows, bool),
        np.ones(rows, bool),
        present,
    )
    unsettled = ~glimpse.settled[read]
    for answer, values in zip(answers, found, strict=True):
        answer[read[unsettled]] = values[unsettled]
    return Verdict(*answers, read, reading)
