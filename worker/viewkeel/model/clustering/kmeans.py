"""Spherical k-means on unit points."""

import numpy as np

from viewkeel.model import parameters as tuned
from viewkeel.model.linalg import (
    SAME_POINT,
    cosine_to_rest,
    group_sums,
    membership,
    renumbered,
    row_chunks,
    squared_lengths,
    unit_rows,
)

_DRAWS, _VOTE_ROUNDS = 4, 5
# Groups have settled once no more than this share of the points change sides.
_SETTLED_SHARE = 0.002


def seeded_groups(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each point's nearest of `count` points, drawn in a few rounds and far from earlier ones."""
    rows = np.arange(len(points))
    seeds, costs = np.zeros_like(rows), np.full(len(points), 2, np.float32)
    for _ in range(_DRAWS):
        if not len(left := np.flatnonzero(costs > SAME_POINT)):
            break
        lots = rng.exponential(size=len(left)) / costs[left]
        drawn = left[np.argsort(lots)[: -(-count // _DRAWS)]]
        closeness = points @ points[drawn].T
        nearest = closeness.argmax(axis=1)
        offers = 1 - closeness[rows, nearest]
        seeds, costs = np.where(offers < costs, drawn[nearest], seeds), np.minimum(offers, costs)
    return renumbered(seeds)


def settled(points: np.ndarray, groups: np.ndarray, rounds: int, fewest: int = 1) -> np.ndarray:
    """Points move to the group whose direction is nearest, while `fewest` groups are left."""
    for _ in range(rounds):
        nearest = _nearest_groups(points, groups)
        if np.count_nonzero(np.bincount(nearest)) < fewest:
            break
        moved, groups = np.count_nonzero(nearest != groups), renumbered(nearest)
        if moved <= _SETTLED_SHARE * len(points):
            break
    return groups


def votes(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Unit rows, with a column for each group of several quick runs.

    Many partitions have nearly the least error, and what they share is nearer the truth.
    """
    runs = [settled(points, _greedy(points, count, rng), _VOTE_ROUNDS) for _ in range(tuned.VOTES)]
    return unit_rows(np.vstack([membership(groups).toarray() for groups in runs]).T.copy())


def _greedy(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each point's nearest seed, where each seed is the best of a few draws (k-means++)."""
    groups, costs = np.zeros(len(points), np.int64), 1 - points @ points[rng.integers(len(points))]
    for group in range(1, count):
        ladder = np.cumsum(costs.clip(SAME_POINT), dtype=np.float64)
        offers = 1 - points[np.searchsorted(ladder, rng.random(_DRAWS) * ladder[-1])] @ points.T
        best = offers[np.minimum(offers, costs).sum(axis=1).argmin()]
        groups[best < costs], costs = group, np.minimum(best, costs)
    return renumbered(groups)


def _nearest_groups(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A point is compared with the rest of its own group, unless it is alone there."""
    sums = group_sums(points, groups)
    directions, lengths = unit_rows(sums).T, np.sqrt(squared_lengths(sums))[groups]
    has_company = np.bincount(groups)[groups] > 1
    nearest = np.empty_like(groups)
    for chunk in row_chunks(len(points), len(sums)):
        closeness = points[chunk] @ directions
        rows = np.flatnonzero(has_company[chunk])
        own = rows, groups[chunk][rows]
        closeness[own] = cosine_to_rest(closeness[own], lengths[chunk][rows])
        nearest[chunk] = closeness.argmax(axis=1)
    return nearest
