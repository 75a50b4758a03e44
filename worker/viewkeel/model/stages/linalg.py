"""Small dense routines that the stages share."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

TINY = 1e-12
CHUNK_CELLS = 2**18
FEWEST_CHUNK_ROWS = 64

_Share = TypeVar("_Share", float, np.ndarray)


def unit_rows(points: np.ndarray) -> np.ndarray:
    """Each row at length 1; a zero row stays zero."""
    return points / np.sqrt(np.maximum(squared_lengths(points), TINY**2))[:, None]


def squared_lengths(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances = points @ (-2 * others.T)
    distances += squared_lengths(others)
    distances += squared_lengths(points)[:, None]
    return np.maximum(distances, 0, out=distances)


def distance_factors(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row of the first matrix times one of the second is those points' squared distance."""
    lengths, ones = squared_lengths(points), np.ones(len(points), points.dtype)
    return np.column_stack([-2 * points, lengths, ones]), np.column_stack([points, ones, lengths])


def leading_eigenpairs(symmetric: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` eigenvalues, largest first and none negative, and their vectors."""
    values, vectors = np.linalg.eigh(symmetric)
    return np.maximum(values[::-1][:count], 0), vectors[:, ::-1][:, :count]


def sample_rows(rows: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` distinct row numbers, in order."""
    return np.arange(rows) if rows <= count else np.sort(rng.choice(rows, count, replace=False))


def recent_average(average: _Share, share: _Share, rows: int, window: int) -> _Share:
    """An average over about `window` rows, after `rows` more that had this `share`."""
    return average + (share - average) * (1 - (1 - 1 / window) ** rows)


def renumbered(groups: np.ndarray) -> np.ndarray:
    """From 0 without gaps, in the same order."""
    return (np.cumsum(np.bincount(groups) > 0) - 1)[groups]


def row_chunks(rows: int, columns: int) -> Iterator[slice]:
    """Runs of rows whose temporaries stay in the processor's cache."""
    step = max(CHUNK_CELLS // max(columns, 1), FEWEST_CHUNK_ROWS)
    return (slice(start, start + step) for start in range(0, rows, step))


def orthonormal(vectors: np.ndarray) -> np.ndarray:
    """A basis for the columns' span, from their Gram matrix: far quicker than QR when tall."""
    precise = vectors.astype(np.float64)
    values, turn = np.linalg.eigh(precise.T @ precise)
    kept = values > TINY * values.max(initial=0)
    return (precise @ (turn[:, kept] / np.sqrt(values[kept]))).astype(np.float32)
