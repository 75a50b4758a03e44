"""A nearest-neighbour graph over rows, and the leading eigenvectors of a walk on it."""

import numpy as np
from scipy import sparse

from viewkeel.model.stages.linalg import (
    TINY,
    distance_factors,
    leading_eigenpairs,
    orthonormal,
    row_chunks,
    unit_rows,
)

# A link's weight falls as 1 / (rank + RANK_OFFSET): graphs of every size, averaged into one.
RANK_OFFSET = 6
# It also fades beyond this many times the squared distance of a near neighbour, so that a small
# group far from all others keeps to itself.
REACH, NEAR_RANK = 3.0, 4
LEAST_REACH = 1e-6
MUTUAL_WEIGHT = 3.0
SPARE_VECTORS = 6
MOST_PASSES = 8
# Passes end once no eigenvalue's distance from 1 has shrunk by more than this factor.
SETTLED_FACTOR = 2.5
# Eigenvalues closer than this differ by rounding alone.
ROUNDING = 1e-5
# The filter damps eigenvalues from LOWEST up to the least one found so far.
LOWEST, FIRST_CUT, HIGHEST_CUT = -0.7, 0.5, 0.9999
# Each pass raises the leading eigenvectors over the damped ones by about e to this power.
AMPLIFICATION = 6.0
MOST_DEGREE = 80
# The walk runs until the last cluster's mode has faded to a weight in this range. It is shorter
# where clusters have more rows, because the later modes then hold less chance.
LAST_WEIGHTS, CLUSTER_SIZES = (0.5, 0.72), (60, 300)
LAST_VALUE_RANGE = (0.01, 1 - ROUNDING)


def nearest_neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` nearest other rows, nearest first, and their squared distances."""
    rows = len(points)
    left, right = distance_factors(points)
    # Positive floats sort as their bits do. With the row's number in the lowest bits, a plain
    # partition does the work of `argpartition` several times faster.
    numbers, mask = np.arange(rows, dtype=np.int32), (1 << rows.bit_length()) - 1
    nearest = np.empty((rows, count), np.int32)
    for chunk in row_chunks(rows, rows):
        distances = left[chunk] @ right
        np.fill_diagonal(distances[:, chunk], np.inf)
        keys = distances.view(np.int32)
        keys &= ~mask
        keys |= numbers
        keys.partition(count - 1, axis=1)
        nearest[chunk] = keys[:, :count]
    nearest.sort(axis=1)
    return nearest & mask, np.maximum((nearest & ~mask).view(np.float32), 0)


def neighbour_graph(points: np.ndarray, neighbours: int, *, mutual: bool) -> sparse.csr_array:
    """Symmetric weights, scaled so that the largest eigenvalue is 1."""
    nearest, distances = nearest_neighbours(points, neighbours)
    reach = REACH * distances[:, [min(NEAR_RANK, neighbours // 2)]] + LEAST_REACH
    weights = np.exp(-distances / reach) / (np.arange(neighbours, dtype=np.float32) + RANK_OFFSET)
    starts = np.arange(len(points) + 1, dtype=np.int32) * neighbours
    links = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (len(points),) * 2)
    back = links.T.tocsr()
    graph = links + back
    if mutual:
        graph += 2 * MUTUAL_WEIGHT * links.multiply(back).sqrt()
    scale = (graph.sum(axis=1) + TINY) ** -0.5
    graph.data *= np.repeat(scale, np.diff(graph.indptr)) * scale[graph.indices]
    return graph


def leading_modes(
    graph: sparse.csr_array, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues and their vectors, by Chebyshev-filtered subspace iteration.

    Unlike Lanczos, it finds every copy of a repeated eigenvalue, and separate clusters give those.
    """
    rows = graph.shape[0]
    if rows <= 4 * (count + SPARE_VECTORS):
        return leading_eigenpairs(graph.toarray(), count)
    vectors = rng.standard_normal((rows, count + SPARE_VECTORS), dtype=np.float32)
    cut, before = FIRST_CUT, np.full(count, np.inf)
    for _ in range(MOST_PASSES):
        vectors = orthonormal(_filtered(graph, vectors, cut))
        values, turn = leading_eigenpairs(vectors.T @ (graph @ vectors), rows)
        fading = np.maximum(1 - values[:count], ROUNDING)
        if np.all(before[: len(fading)] < SETTLED_FACTOR * fading):
            break
        cut, before = min(float(values[-1]), HIGHEST_CUT), fading
    return values[:count], vectors @ turn[:, :count]


def walk_coordinates(values: np.ndarray, modes: np.ndarray, count: int) -> np.ndarray:
    """Unit rows of the modes, after a walk just long enough to leave `count` of them strong."""
    last = np.clip(values[min(count, len(values)) - 1], *LAST_VALUE_RANGE)
    weight = np.interp(np.log(len(modes) / count), np.log(CLUSTER_SIZES), LAST_WEIGHTS)
    return unit_rows(modes * np.minimum(values, 1) ** float(np.log(weight) / np.log(last)))


def _filtered(graph: sparse.csr_array, vectors: np.ndarray, cut: float) -> np.ndarray:
    middle, radius = (cut + LOWEST) / 2, (cut - LOWEST) / 2
    degree = min(int(AMPLIFICATION / np.arccosh((1 - middle) / radius)), MOST_DEGREE)
    step = (graph - middle * sparse.eye_array(graph.shape[0], dtype=np.float32)) * (2 / radius)
    previous, current = vectors, step @ vectors / 2
    for _ in range(degree - 1):
        previous, current = current, step @ current - previous
    return current
