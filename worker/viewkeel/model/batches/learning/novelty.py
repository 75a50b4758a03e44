"""Finds new concepts among the fresh rows: groups with hardly any remembered rows nearby."""

import numpy as np

from viewkeel.model.batches.learning.changes import is_mixed
from viewkeel.model.batches.learning.graph import Grouping, members
from viewkeel.model.batches.options import BatchOptions
from viewkeel.model.stages.clustering.readout import read_out
from viewkeel.model.stages.linalg import renumbered
from viewkeel.model.stages.misfit import STRANGE

BIRTH_ROWS = 10
PIECE_ROWS, MOST_PIECES = 14, 48
# The share of fresh rows in a neighbourhood is a half at most by chance. Past the first figure a
# row is a candidate, and past the second a group may be a concept.
NOVEL_ROW, NOVEL_GROUP = 0.75, 0.85
# The gap that a concept needs to the older clusters; less than 1, as time has spoken for it too.
APART = 0.6
# Candidates that are a small part of the stream are one concept, unless they are this far apart.
SMALL_PART, FAR_APART = 0.3, 3.0
# So are groups this large where the count is `free`, as nothing would merge them later.
LARGE_ROWS = 40
SPREADING_ROUNDS = 3


def add_concepts(
    grouping: Grouping,
    strangeness: np.ndarray,
    rng: np.random.Generator,
    options: BatchOptions,
    *,
    free: bool,
) -> np.ndarray:
    """Give each new concept a group of its own, and return a mask of their rows.

    The last rows are the fresh ones, and have a `strangeness`.
    """
    before, known, links = grouping.groups.copy(), grouping.count, grouping.links
    weights = _balancing_weights(grouping)
    # A flood of ordinary rows is a cluster growing popular; a flood of strange ones is not.
    weights[grouping.fresh] = np.maximum(weights[grouping.fresh], strangeness > STRANGE)
    freshness = (links @ (links @ (weights * grouping.fresh))) / (links @ (links @ weights))
    novel = grouping.fresh & (freshness > NOVEL_ROW)
    candidates = int(np.count_nonzero(novel))
    if candidates < BIRTH_ROWS:
        return np.zeros_like(novel)

    pieces = min(candidates // PIECE_ROWS + 1, MOST_PIECES)
    grouping.groups[novel] = known + read_out(grouping.points[novel], pieces, rng, options)
    _spread(grouping, weights, known)
    grouping.merge_from(known, 1)
    are_large = candidates >= LARGE_ROWS * (grouping.count - known)
    if candidates < SMALL_PART * len(strangeness) or (free and are_large):
        grouping.merge_from(known, FAR_APART)

    gaps, mixed = grouping.gaps()[:, :known], is_mixed(before[grouping.fresh], known)
    newborn = np.zeros_like(novel)
    for group in range(known, grouping.count):
        rows = np.flatnonzero(grouping.groups == group)
        parent = np.bincount(before[rows]).argmax()
        # A cluster that ceases just as a near one begins, while the others go on, has only moved.
        left = np.count_nonzero(grouping.groups[rows[len(rows) // 4] :] == parent)
        near = gaps[group, parent] < 1 or np.median(strangeness[rows - len(novel)]) < STRANGE
        newborn[rows] = (
            len(rows) >= BIRTH_ROWS
            and freshness[rows].mean() >= NOVEL_GROUP
            and gaps[group].min() >= APART
            and not (mixed and near and 2 * left < len(rows))
        )
    grouping.groups = renumbered(np.where(newborn, grouping.groups, before))
    return newborn


def _balancing_weights(grouping: Grouping) -> np.ndarray:
    """Fresh rows count for less in a cluster that they flood, and more where they are few."""
    groups = grouping.groups[grouping.targets]
    fresh = np.bincount(groups, grouping.fresh[grouping.targets], grouping.count)
    ratio = (np.bincount(groups, minlength=grouping.count) - fresh + 1) / (fresh + 1)
    return np.where(grouping.fresh, np.minimum(ratio, np.sqrt(ratio))[grouping.groups], 1)


def _spread(grouping: Grouping, weights: np.ndarray, known: int) -> None:
    """Let other fresh rows join a new group, where it outvotes their remembered neighbours."""
    groups, fresh = grouping.groups, grouping.fresh
    for _ in range(SPREADING_ROUNDS):
        votes = np.where(fresh, np.maximum(weights, 1) * (groups >= known), 1)
        choice = (grouping.links @ members(groups, votes)).toarray().argmax(axis=1)
        groups = np.where(fresh & (choice >= known), choice, groups)
    grouping.groups = renumbered(groups)
