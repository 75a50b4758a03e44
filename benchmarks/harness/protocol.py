"""Accuracy in %, under one matching of IDs to classes for the whole stream."""

import numpy as np

from benchmarks.harness.data import LabelledSet
from viewkeel.scoring import accuracy


def batch_accuracy(model, data: LabelledSet) -> float:
    """Each batch is labelled on arrival, by anything that has `partial_fit_predict`."""
    labels = [model.partial_fit_predict(views) for views in data.batches()]
    return 100 * accuracy(data.truth, np.concatenate(labels))


def view_accuracy(model, data: LabelledSet) -> float:
    """The labels after the last view, by anything that has `add_view`."""
    labels = [model.add_view(view) for view in data.views]
    return 100 * accuracy(data.truth, labels[-1])
