"""Matching found clusters to earlier labels by the items that they share."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from viewkeel.model import parameters as tuned
from viewkeel.model.types import NO_CLUSTER


def overlap_table(before: np.ndarray, found: np.ndarray, ids: int, clusters: int) -> np.ndarray:
    """The number of items in each found cluster (rows) that bore each ID (columns)."""
    both = (before != NO_CLUSTER) & (found != NO_CLUSTER)
    cells = found[both].astype(np.int64) * ids + before[both]
    return np.bincount(cells, minlength=clusters * ids).reshape(clusters, ids)


def heirs(table: np.ndarray, sizes: np.ndarray, *, forced: bool) -> np.ndarray:
    """The column that each row inherits in the best one-to-one matching, or -1.

    Unless `forced`, a pair that shares too little is left unmatched. Even then, nothing is forced
    on an ID with no items left, or on a cluster of mainly new ones, which only `sizes` counts.
    """
    familiar = table.sum(axis=1) / sizes >= tuned.BULK * table.sum() / max(sizes.sum(), 1)
    enough = table >= np.maximum(tuned.BULK * table.sum(axis=0), 1)
    enough &= 2 * table >= table.max(axis=1, keepdims=True, initial=0)
    worthy = enough | (forced & familiar[:, None] & table.any(axis=0))
    rows, columns = linear_sum_assignment(table * worthy, maximize=True)
    inherited = np.full(len(table), NO_CLUSTER)
    inherited[rows] = np.where(worthy[rows, columns], columns, NO_CLUSTER)
    return inherited
