"""Lloyd's k-means for small float32 arrays, without a library's cost per call."""

import numpy as np

from viewkeel.model.linalg import (
    SAME_POINT,
    group_means,
    squared_distances,
    squared_lengths,
)

ROUNDS = 30
MOST_TRIES = 32
# Centres have settled once no more than this share of the points change sides.
SETTLED_SHARE = 0.002


def nearest_centre(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = points @ centres.T
    closeness -= squared_lengths(centres) / 2
    return closeness.argmax(axis=1)


def seed_centres(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++, until there are `count` centres or no distinct point is left."""
    centres = list(points[rng.integers(len(points), size=1)])
    costs = squared_distances(np.array(centres), points).min(axis=0)
    left, right = _distance_factors(points)
    # With many clusters, the last few are hard to hit.
    tries = min(4 + count // 16, MOST_TRIES)
    while len(centres) < count and costs.max() > SAME_POINT:
        ladder = np.cumsum(costs, dtype=np.float64)
        candidates = np.searchsorted(ladder, rng.random(tries) * ladder[-1])
        outcomes = np.clip(left[candidates] @ right.T, 0, costs)
        best = outcomes.sum(axis=1).argmin()
        centres.append(points[candidates[best]])
        costs = outcomes[best]
    return np.array(centres)


def lloyd(
    points: np.ndarray, centres: np.ndarray, rounds: int = ROUNDS
) -> tuple[np.ndarray, float]:
    """The settled centres, less any that lost all their points, and the mean squared error."""
    groups = np.full(len(points), -1)
    for _ in range(rounds):
        previous, groups = groups, nearest_centre(points, centres)
        if np.count_nonzero(previous != groups) <= SETTLED_SHARE * len(points):
            break
        centres = group_means(points, groups, len(centres))[np.flatnonzero(np.bincount(groups))]
    errors = points - centres[nearest_centre(points, centres)]
    return centres, float(squared_lengths(errors).mean())


def best_start(
    points: np.ndarray, count: int, restarts: int, rng: np.random.Generator
) -> np.ndarray:
    """The settled centres with the least error, of several fresh starts."""
    runs = (lloyd(points, seed_centres(points, count, rng)) for _ in range(restarts))
    return min(runs, key=lambda run: run[1])[0]


def _distance_factors(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row of the first matrix times one of the second is those points' squared distance."""
    lengths, ones = squared_lengths(points), np.ones(len(points), points.dtype)
    return np.column_stack([-2 * points, lengths, ones]), np.column_stack([points, ones, lengths])
