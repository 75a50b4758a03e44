"""Scores of labels against ground truth. Nothing here is seen by a model.

All come from one table of counts. scikit-learn's NMI and ARI, to which the tests hold these, take
longer to import than most replays take to run, and longer for each step than a small batch does.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from viewkeel.model.types import NO_CLUSTER


def accuracy(truth: np.ndarray, labels: np.ndarray) -> float:
    """The share right under the best one-to-one matching of IDs to classes; -1 is wrong."""
    return scores(truth, labels)["acc"]


def scores(truth: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """ACC, NMI, ARI, purity and the pairwise F-score. To NMI and ARI, -1 is one more cluster."""
    classes, rows = np.unique(truth, return_inverse=True)
    ids, columns = np.unique(labels, return_inverse=True)
    counts = np.bincount(rows * len(ids) + columns, minlength=len(classes) * len(ids))
    table = counts.reshape(len(classes), len(ids))
    placed = table[:, ids != NO_CLUSTER]
    claimed_or_true = _pairs(placed.sum(axis=0)) + _pairs(table.sum(axis=1))
    return {
        "acc": float(placed[linear_sum_assignment(placed, maximize=True)].sum() / len(labels)),
        "nmi": _normalised_mutual_information(table),
        "ari": _adjusted_rand_index(table),
        "purity": float(placed.max(axis=0, initial=0).sum() / len(labels)),
        "f_score": 2 * _pairs(placed) / claimed_or_true if claimed_or_true else 1.0,
    }


def _normalised_mutual_information(table: np.ndarray) -> float:
    """Over the arithmetic mean of the two entropies."""
    apart = _entropy(table.sum(axis=0)) + _entropy(table.sum(axis=1))
    return min(max(2 - 2 * _entropy(table) / apart, 0.0), 1.0) if apart else 1.0


def _adjusted_rand_index(table: np.ndarray) -> float:
    together, claimed, true = map(_pairs, (table, table.sum(axis=0), table.sum(axis=1)))
    if together == claimed == true:
        return 1.0
    by_chance = claimed * true / _pairs(table.sum())
    return (together - by_chance) / ((claimed + true) / 2 - by_chance)


def _entropy(sizes: np.ndarray) -> float:
    # Sorted, so that a perfect labelling's three entropies round alike and score exactly 1.
    shares = np.sort(sizes[sizes > 0]) / sizes.sum()
    return -float((shares * np.log(shares)).sum())


def _pairs(sizes: np.ndarray) -> float:
    return float((sizes * (sizes - 1.0)).sum() / 2)
