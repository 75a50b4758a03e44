"""Matching found clusters to earlier labels by the items that they share."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from viewkeel.model.types import NO_CLUSTER


def overlap_table(before: np.ndarray, found: np.ndarray, ids: int, clusters: int) -> np.ndarray:
    """The number of items in each found cluster (rows) that bore each ID (columns)."""
    both = (before != NO_CLUSTER) & (found != NO_CLUSTER)
    cells = found[both].astype(np.int64) * ids + before[both]
    return np.bincount(cells, minlength=clusters * ids).reshape(clusters, ids)


def continues(table: np.ndarray, share: float) -> np.ndarray:
    """Whether a cluster holds this share of an ID's items, not far outnumbered by another's."""
    enough = table >= np.maximum(share * table.sum(axis=0), 1)
    return enough & (2 * table >= table.max(axis=1, keepdims=True, initial=0))


def heirs(table: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The column that each row inherits in the best one-to-one matching of allowed pairs, or -1."""
    rows, columns = linear_sum_assignment(table * allowed, maximize=True)
    inherited = np.full(len(table), NO_CLUSTER)
    inherited[rows] = np.where(allowed[rows, columns], columns, NO_CLUSTER)
    return inherited
