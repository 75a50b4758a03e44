"""Feeding a model, and scoring the labels that it gave on arrival."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from benchmarks.harness import LabelledSet
from benchmarks.streams.sets import Batch, Streams
from viewkeel import BatchClusterer
from viewkeel.model.outcome import Event
from viewkeel.scoring import accuracy


class Output(NamedTuple):
    labels: np.ndarray
    events: list[Event]


def feed(model: BatchClusterer, batches: Iterable[Batch]) -> Output:
    steps = [Output(model.partial_fit_predict(batch), model.events_) for batch in batches]
    labels = np.concatenate([step.labels for step in steps])
    return Output(labels, [event for step in steps for event in step.events])


def fresh_labels(streams: Streams, data: LabelledSet) -> np.ndarray:
    """From a new model that is given the count."""
    return feed(BatchClusterer(data.classes), streams.from_the_start(data)).labels


def percent_right(truth: np.ndarray, labels: np.ndarray) -> float:
    return 100 * accuracy(truth, labels)
