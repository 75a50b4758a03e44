"""A nearest-neighbour graph over rows, and the leading eigenvectors of a walk on it."""

import numpy as np
from scipy import sparse

from viewkeel.model.stages.linalg import (
    TINY,
    leading_eigenpairs,
    orthonormal,
    renumbered,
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
DENSE_ROWS = 130
# A coarser graph helps if it has this many cells for each vector, and this share of the rows at
# most. Its modes need one pass of the filter, and random vectors need more.
FEWEST_CELLS, MOST_CELLS = 1.5, 0.8
COLD_PASSES = 3
# A random number to this power is a row's pull on its neighbours, so that a few gather the rest.
# It has a floor, or a small cluster could be drawn along a weak link into a large one.
FAME, LEAST_FAME = 8, 0.08
# Eigenvalues closer than this differ by rounding alone.
ROUNDING = 1e-5
# The filter damps eigenvalues from LOWEST up to the least one found so far.
LOWEST, FIRST_CUT, CUT_RANGE = -0.7, 0.5, (0.2, 0.9999)
# Each pass raises the leading eigenvectors over the damped ones by about e to this power.
AMPLIFICATION = 4.5
MOST_DEGREE = 16
# The walk runs until the last cluster's mode has faded to a weight in this range. It is shorter
# where clusters have more rows, because the later modes then hold less chance.
LAST_WEIGHTS, CLUSTER_SIZES = (0.5, 0.72), (60, 300)
LAST_VALUE_RANGE = (0.01, 1 - ROUNDING)


def neighbour_graph(
    nearest: np.ndarray, distances: np.ndarray, *, mutual: bool
) -> sparse.csr_array:
    """Symmetric weights, scaled so that the largest eigenvalue is 1."""
    rows, neighbours = nearest.shape
    reach = REACH * distances[:, [min(NEAR_RANK, neighbours // 2)]] + LEAST_REACH
    weights = np.exp(-distances / reach) / (np.arange(neighbours, dtype=np.float32) + RANK_OFFSET)
    starts = np.arange(rows + 1, dtype=np.int32) * neighbours
    links = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (rows, rows))
    # Transposing sorts each row's columns, and sorted matrices are combined far more quickly.
    back = links.T.tocsr()
    links = back.T.tocsr()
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
    It starts from the modes of a coarser graph, which are found in the same way.
    """
    rows, width = graph.shape[0], count + SPARE_VECTORS
    if rows <= max(DENSE_ROWS, 3 * width):
        return leading_eigenpairs(graph.toarray(), count)
    spread = _coarsening(graph, rng)
    if FEWEST_CELLS * width <= spread.shape[1] <= MOST_CELLS * rows:
        values, vectors = leading_modes((spread.T @ (graph @ spread)).tocsr(), width, rng)
        vectors, passes = spread @ vectors, 1
    else:
        values, passes = np.array([FIRST_CUT]), COLD_PASSES
        vectors = rng.standard_normal((rows, width), dtype=np.float32)
    for _ in range(passes):
        vectors = orthonormal(_filtered(graph, vectors, float(np.clip(values[-1], *CUT_RANGE))))
        values, turn = leading_eigenpairs(vectors.T @ (graph @ vectors), rows)
    return values[:count], vectors @ turn[:, :count]


def walk_coordinates(values: np.ndarray, modes: np.ndarray, count: int) -> np.ndarray:
    """Unit rows of the modes, after a walk just long enough to leave `count` of them strong."""
    last = np.clip(values[min(count, len(values)) - 1], *LAST_VALUE_RANGE)
    weight = np.interp(np.log(len(modes) / count), np.log(CLUSTER_SIZES), LAST_WEIGHTS)
    return unit_rows(modes * np.minimum(values, 1) ** float(np.log(weight) / np.log(last)))


def _coarsening(graph: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """Rows by cells, with orthonormal columns. Rows that follow the same neighbour are a cell."""
    rows = graph.shape[0]
    pull = graph.data * (rng.random(rows, dtype=np.float32) ** FAME + LEAST_FAME)[graph.indices]
    mask = (1 << rows.bit_length()) - 1
    keys = pull.view(np.int32) & ~mask | graph.indices
    cells = renumbered(np.maximum.reduceat(keys, graph.indptr[:-1]) & mask)
    # Two steps of the walk come near its steady state, which the cells must be able to express.
    steady = graph @ (graph @ np.ones(rows, np.float32)) + TINY
    steady /= np.sqrt(np.bincount(cells, steady**2))[cells]
    return sparse.csr_array((steady, cells.astype(np.int32), np.arange(rows + 1, dtype=np.int32)))


def _filtered(graph: sparse.csr_array, vectors: np.ndarray, cut: float) -> np.ndarray:
    middle, radius = (cut + LOWEST) / 2, (cut - LOWEST) / 2
    degree = min(round(AMPLIFICATION / np.arccosh((1 - middle) / radius)), MOST_DEGREE)
    previous, current = vectors, (graph @ vectors - middle * vectors) / radius
    for _ in range(degree - 1):
        following = graph @ current
        following -= middle * current
        following *= 2 / radius
        following -= previous
        previous, current = current, following
    return current
