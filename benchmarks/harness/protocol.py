"""Accuracy in %, under one matching of IDs to classes for the whole stream."""

from dataclasses import replace

import numpy as np

from benchmarks.harness.data import LabelledSet
from viewkeel import ViewClusterer
from viewkeel.scoring import accuracy


def batch_accuracy(model, data: LabelledSet) -> float:
    """Each batch is labelled on arrival, by anything that has `partial_fit_predict`."""
    labels = [model.partial_fit_predict(views) for views in data.batches()]
    return 100 * accuracy(data.truth, np.concatenate(labels))


def view_accuracy(model, data: LabelledSet) -> float:
    """The labels after the last view, by anything that has `add_view`."""
    labels = [model.add_view(view) for view in data.views]
    return 100 * accuracy(data.truth, labels[-1])


def view_orders(data: LabelledSet, method: str) -> dict[str, LabelledSet]:
    """The set with its views in four orders. A view's quality is its accuracy alone."""

    def alone(view: np.ndarray) -> float:
        return view_accuracy(ViewClusterer(data.classes, method), replace(data, views=[view]))

    worst_first = sorted(data.views, key=alone)
    orders = {
        "file order": data.views,
        "reversed": data.views[::-1],
        "best first": worst_first[::-1],
        "worst first": worst_first,
    }
    return {name: replace(data, views=views) for name, views in orders.items()}
