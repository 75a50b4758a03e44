"""Groups unit rows by their direction: spherical k-means from too many starts, merged down."""

import numpy as np

from viewkeel.model.stages.clustering.kmeans import SAME_POINT, SETTLED_SHARE, group_sums
from viewkeel.model.stages.linalg import (
    renumbered,
    row_chunks,
    squared_distances,
    squared_lengths,
    unit_rows,
)

# The pieces for each cluster, the draws that seed them, and the rounds that they get to settle.
PIECES, DRAWS, PIECE_ROUNDS = 2, 4, 4
SPARE_PIECES = 12
ROUNDS = 10
# A fresh start must have at most this share of the warm start's error to replace it.
FRESH_ERROR = 0.995


def group_rows(
    points: np.ndarray, count: int, rng: np.random.Generator, warm: np.ndarray | None = None
) -> np.ndarray:
    """Each row's group, from 0 without gaps. `warm` are groups to prefer, with -1 for none."""
    fresh = _condensed(points, _seeded(points, PIECES * count + SPARE_PIECES, rng), count)
    if warm is None or warm.max() + 1 < count:
        return fresh
    warm = _condensed(points, warm, count)
    return fresh if _error(points, fresh) < FRESH_ERROR * _error(points, warm) else warm


def _condensed(points: np.ndarray, pieces: np.ndarray, count: int) -> np.ndarray:
    if pieces.max() >= count:
        pieces = _settled(points, pieces, count, PIECE_ROUNDS)
        sizes = np.bincount(pieces)
        pieces = _merged(group_sums(points, pieces, len(sizes)), sizes, count)[pieces]
    return _settled(points, pieces, count, ROUNDS)


def _settled(points: np.ndarray, groups: np.ndarray, fewest: int, rounds: int) -> np.ndarray:
    """Rows move to the group whose direction is nearest, while `fewest` groups are left."""
    for _ in range(rounds):
        nearest = _nearest_groups(points, groups)
        if np.count_nonzero(np.bincount(nearest)) < fewest:
            return np.where(groups < 0, nearest, groups)
        moved, groups = np.count_nonzero(nearest != groups), renumbered(nearest)
        if moved <= SETTLED_SHARE * len(points):
            break
    return groups


def _nearest_groups(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A row is compared with the rest of its own group, unless it is alone there.

    In many dimensions its own share would hold it in a small group, wherever it began.
    """
    sums = group_sums(points, groups + 1, groups.max() + 2)[1:]
    directions, lengths = unit_rows(sums).T, np.sqrt(squared_lengths(sums))[groups]
    alone = np.bincount(groups + 1)[groups + 1] == 1
    nearest = np.empty_like(groups)
    for chunk in row_chunks(len(points), len(sums)):
        closeness = points[chunk] @ directions
        placed = np.flatnonzero((groups[chunk] >= 0) & ~alone[chunk])
        own, length = (placed, groups[chunk][placed]), lengths[chunk][placed].astype(np.float64)
        along = closeness[own] * length
        closeness[own] = (along - 1) / np.sqrt(np.maximum(length**2 - 2 * along + 1, SAME_POINT))
        nearest[chunk] = closeness.argmax(axis=1)
    return nearest


def _error(points: np.ndarray, groups: np.ndarray) -> float:
    """One less the mean cosine between a row and its group's direction."""
    sums = group_sums(points, groups, groups.max() + 1)
    return 1 - float(np.sqrt(squared_lengths(sums)).sum()) / len(points)


def _seeded(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's nearest of `count` rows, drawn a few at a time and far from the earlier ones."""
    rows = np.arange(len(points))
    seeds, costs = np.zeros_like(rows), np.full(len(points), 2, np.float32)
    for _ in range(DRAWS):
        left = np.flatnonzero(costs > SAME_POINT)
        if not len(left):
            break
        drawn = left[np.argsort(rng.exponential(size=len(left)) / costs[left])[: count // DRAWS]]
        closeness = points @ points[drawn].T
        nearest = closeness.argmax(axis=1)
        offers = 1 - closeness[rows, nearest]
        seeds, costs = np.where(offers < costs, drawn[nearest], seeds), np.minimum(offers, costs)
    return renumbered(seeds)


def _merged(sums: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """Each piece's group by Ward's method, which may merge many mutually nearest pairs at once."""
    groups = np.arange(len(sums))
    while (excess := len(sums) - count) > 0:
        shares = (1 / sizes).astype(np.float32)
        means, each = sums * shares[:, None], np.arange(len(sums))
        costs = squared_distances(means, means) / (shares + shares[:, None])
        np.fill_diagonal(costs, np.inf)
        partners = costs.argmin(axis=1)
        cheapest = np.argsort(costs[each, partners])[:excess]
        # Rounding can leave no pair mutual.
        pairs = cheapest[partners[partners[cheapest]] == cheapest]
        pairs = pairs if len(pairs) else cheapest[:1]
        each[np.maximum(pairs, partners[pairs])] = np.minimum(pairs, partners[pairs])
        into = renumbered(each)
        sums, sizes = group_sums(sums, into, into.max() + 1), np.bincount(into, sizes)
        groups = into[groups]
    return groups
