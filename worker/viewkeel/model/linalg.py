"""Small dense routines that the methods share."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

TINY = 1e-12
CHUNK_CELLS = 2**18
FEWEST_CHUNK_ROWS = 64
# Squared distances up to this are rounding errors.
SAME_POINT = 1e-6
# Up to this many products, a dense matrix of members is quicker than building a sparse one.
DENSE_WORK = 2**20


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


def group_sums(points: np.ndarray, groups: np.ndarray, count: int = 0) -> np.ndarray:
    """The sum of each group from 0 to the highest, or to `count` - 1."""
    count = count or int(groups.max()) + 1
    if count * points.size <= DENSE_WORK:
        return (groups == np.arange(count)[:, None]).astype(np.float32) @ points
    return membership(groups, count) @ points


def group_means(points: np.ndarray, groups: np.ndarray, count: int = 0) -> np.ndarray:
    """As `group_sums`; zero for an empty group."""
    sizes = np.maximum(np.bincount(groups, minlength=count), 1).astype(np.float32)
    return group_sums(points, groups, count) / sizes[:, None]


def membership(groups: np.ndarray, count: int = 0) -> sparse.csc_array:
    """Groups by rows, with a 1 where the row is in the group."""
    ones, starts = np.ones(len(groups), np.float32), np.arange(len(groups) + 1)
    return sparse.csc_array((ones, groups, starts), (count or groups.max() + 1, len(groups)))


def ranks_within(groups: np.ndarray) -> np.ndarray:
    """For each row, the number of earlier rows in its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def originals(points: np.ndarray) -> np.ndarray:
    """For each unit point, the number of the first one that it is a copy of: its own, if none."""
    order = np.argsort(points @ np.cos(np.arange(points.shape[1], dtype=np.float32) ** 2))
    is_new = np.r_[True, squared_lengths(np.diff(points[order], axis=0)) > SAME_POINT**1.5]
    firsts = np.empty_like(order)
    firsts[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[np.cumsum(is_new) - 1]
    return firsts


def cosine_to_rest(cosines: np.ndarray, lengths: np.ndarray | float) -> np.ndarray:
    """From a unit row's cosine to a sum of this length that includes it, that to the sum's rest.

    In many dimensions a row's own share would make it seem to fit any small group.
    """
    along = cosines * np.asarray(lengths, np.float64)
    return (along - 1) / np.sqrt(np.maximum(np.square(lengths) - 2 * along + 1, SAME_POINT))


def renumbered(groups: np.ndarray) -> np.ndarray:
    """From 0 without gaps, in the same order."""
    return np.unique(groups, return_inverse=True)[1]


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
