"""Many quick runs of spherical k-means at once. Rows that most runs keep together belong together.

On real data many partitions have nearly the least error, and what they share is nearer the truth
than the best of them.
"""

import numpy as np

from viewkeel.model.stages.linalg import sample_rows, unit_rows

# The runs are fitted on a sample of this size, or larger where there are many clusters.
TRIAL_ROWS, TRIAL_ROWS_PER_CLUSTER = 1_000, 40
# Runs cost in proportion to the count, so they share a number of centres.
MOST_RUNS, CENTRES = 16, 320
# Each seed is the best of this many draws.
TRIES = 3
ROUNDS = 6


def votes(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Unit rows, with a column for each cluster of each run."""
    trial = points[sample_rows(len(points), max(TRIAL_ROWS, TRIAL_ROWS_PER_CLUSTER * count), rng)]
    runs = min(MOST_RUNS, CENTRES // count)
    centres = _seeds(trial, count, runs, rng)
    for _ in range(ROUNDS):
        centres = unit_rows(_members(trial, centres, runs) @ trial)
    members = _members(points, centres, runs)
    return np.ascontiguousarray(members.T / np.sqrt(members.sum(axis=0))[:, None])


def _members(points: np.ndarray, centres: np.ndarray, runs: int) -> np.ndarray:
    """Centres by rows: 1 where a centre is its run's nearest."""
    closeness = (centres @ points.T).reshape(runs, -1, len(points))
    np.equal(closeness, closeness.max(axis=1, keepdims=True), out=closeness)
    return closeness.reshape(len(centres), -1)


def _seeds(points: np.ndarray, count: int, runs: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ for every run, each run's centres in one block."""
    rows, each_run = len(points), np.arange(runs)
    chosen = [rng.integers(rows, size=runs)]
    closeness = points[chosen[0]] @ points.T
    for _ in range(count - 1):
        ladder = np.cumsum(np.maximum(1 - closeness, 0), dtype=np.float64)
        tops = ladder[rows - 1 :: rows]
        draws = tops - np.diff(tops, prepend=0) * rng.random((TRIES, runs))
        candidates = np.searchsorted(ladder, draws) % rows
        outcomes = (points[candidates.ravel()] @ points.T).reshape(TRIES, runs, rows)
        best = np.maximum(outcomes, closeness, out=outcomes).sum(axis=2).argmax(axis=0)
        chosen.append(candidates[best, each_run])
        closeness = outcomes[best, each_run]
    return points[np.column_stack(chosen).ravel()]
