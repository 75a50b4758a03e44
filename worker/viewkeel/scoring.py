"""Scores of labels against ground truth. Nothing here is seen by a model."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from viewkeel.model.types import NO_CLUSTER


def accuracy(truth: np.ndarray, labels: np.ndarray) -> float:
    """The share right under the best one-to-one matching of IDs to classes; -1 is wrong."""
    table = _counts(truth, labels)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(labels))


def scores(truth: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """ACC, NMI, ARI, purity and the pairwise F-score."""
    table = _counts(truth, labels)
    class_sizes = np.unique(truth, return_counts=True)[1]
    claimed_or_true = _pairs(table.sum(axis=0)) + _pairs(class_sizes)
    return {
        "acc": accuracy(truth, labels),
        "nmi": float(normalized_mutual_info_score(truth, labels)),
        "ari": float(adjusted_rand_score(truth, labels)),
        "purity": float(table.max(axis=0, initial=0).sum() / len(labels)),
        "f_score": 2 * _pairs(table) / claimed_or_true if claimed_or_true else 1.0,
    }


def _counts(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Classes by clusters, without the items that fit no cluster."""
    return contingency_matrix(truth, labels)[:, np.unique(labels) != NO_CLUSTER]


def _pairs(sizes: np.ndarray) -> float:
    return float((sizes * (sizes - 1.0)).sum() / 2)
