"""Small dense routines that the stages share."""

import numpy as np

TINY = 1e-12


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


def leading_eigenpairs(symmetric: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` eigenvalues, largest first and none negative, and their vectors."""
    values, vectors = np.linalg.eigh(symmetric)
    return np.maximum(values[::-1][:count], 0), vectors[:, ::-1][:, :count]


def sample_rows(rows: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` distinct row numbers, in order."""
    return np.arange(rows) if rows <= count else np.sort(rng.choice(rows, count, replace=False))
