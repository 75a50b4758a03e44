"""The leading eigenvectors of a walk on a graph."""

import numpy as np
from scipy import sparse

from viewkeel.model import parameters as tuned
from viewkeel.model.linalg import TINY, leading_eigenpairs, orthonormal, renumbered, unit_rows

# The solver's own constants, which bear on its time and not on its result.
_SPARE_VECTORS, _DENSE_ROWS, _COLD_PASSES = 6, 130, 3
# A coarser graph helps if it has this many cells for each vector, and this share of the rows.
_FEWEST_CELLS, _MOST_CELLS = 1.5, 0.8
# A random number to this power is a row's pull on its neighbours, so that a few gather the rest.
# It has a floor, or a small cluster could be drawn along a weak link into a large one.
_FAME, _LEAST_FAME = 8, 0.08
# The filter damps eigenvalues from the lowest up to the least one found so far.
_LOWEST, _FIRST_CUT, _CUT_RANGE = -0.7, 0.5, (0.2, 0.9999)
# Each pass raises the leading eigenvectors over the damped ones by about e to this power.
_AMPLIFICATION, _MOST_DEGREE = 4.5, 16
# Eigenvalues closer to 1 than this differ by rounding alone.
_ROUNDING = 1e-5
# Modes that fade by less than this a step are told apart by chance alone.
_SLOWEST_FADING = 0.001
_EXTRA_MODES = 50


def walk_coordinates(graph: sparse.csr_array, count: int, rng: np.random.Generator) -> np.ndarray:
    """Unit rows of the modes, after a walk just long enough to leave `count` of them strong."""
    values, modes = leading_modes(_normalised(graph), count + min(2 * count, _EXTRA_MODES), rng)
    last = np.clip(values[min(count, len(values)) - 1], 0.01, 1 - _ROUNDING)
    steps = float(np.log(tuned.LAST_MODE_WEIGHT) / np.log(last))
    return unit_rows(modes * np.minimum(values, 1) ** steps)


def plain_modes(
    graph: sparse.csr_array, counts: range, likely: int, rng: np.random.Generator
) -> np.ndarray | None:
    """A mode for each cluster, if the spectrum has a clear gap after one of `counts`."""
    gaps, modes = spectral_gaps(graph, counts[-1], rng)
    needed = np.where(np.arange(len(gaps)) + 1 == likely, tuned.LIKELY_GAP, tuned.CLEAR_GAP)
    clear = np.flatnonzero(gaps > needed) + 1
    return unit_rows(modes[:, : clear[-1]]) if len(clear) and clear[-1] >= counts[0] else None


def spectral_gaps(
    graph: sparse.csr_array, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` modes, how many times faster the next one fades; and the modes."""
    values, modes = leading_modes(_normalised(graph), count + 1, rng)
    fading = np.maximum(1 - values, 0) + _SLOWEST_FADING
    return fading[1:] / fading[:-1], modes


def leading_modes(
    graph: sparse.csr_array, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues and their vectors, by Chebyshev-filtered subspace iteration.

    Unlike Lanczos, it finds every copy of a repeated eigenvalue, and separate clusters give those.
    It starts from the modes of a coarser graph, which are found in the same way.
    """
    rows, width = graph.shape[0], count + _SPARE_VECTORS
    if rows <= max(_DENSE_ROWS, 3 * width):
        return leading_eigenpairs(graph.toarray(), count)
    spread = _coarsening(graph, rng)
    if _FEWEST_CELLS * width <= spread.shape[1] <= _MOST_CELLS * rows:
        values, vectors = leading_modes((spread.T @ (graph @ spread)).tocsr(), width, rng)
        vectors, passes = spread @ vectors, 1
    else:
        values, passes = np.array([_FIRST_CUT]), _COLD_PASSES
        vectors = rng.standard_normal((rows, width), dtype=np.float32)
    for _ in range(passes):
        vectors = orthonormal(_filtered(graph, vectors, float(np.clip(values[-1], *_CUT_RANGE))))
        values, turn = leading_eigenpairs(vectors.T @ (graph @ vectors), rows)
    return values[:count], vectors @ turn[:, :count]


def _normalised(graph: sparse.csr_array) -> sparse.csr_array:
    scale = sparse.diags_array((graph.sum(axis=1) + TINY) ** -0.5)
    return scale @ graph @ scale


def _coarsening(graph: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """Rows by cells, with orthonormal columns. Rows that follow the same neighbour are a cell."""
    rows = graph.shape[0]
    pull = graph.data * (rng.random(rows, dtype=np.float32) ** _FAME + _LEAST_FAME)[graph.indices]
    mask = (1 << rows.bit_length()) - 1
    keys = pull.view(np.int32) & ~mask | graph.indices
    cells = renumbered(np.maximum.reduceat(keys, graph.indptr[:-1]) & mask)
    # Two steps of the walk come near its steady state, which the cells must be able to express.
    steady = graph @ (graph @ np.ones(rows, np.float32)) + TINY
    steady /= np.sqrt(np.bincount(cells, steady**2))[cells]
    return sparse.csr_array((steady, cells.astype(np.int32), np.arange(rows + 1, dtype=np.int32)))


def _filtered(graph: sparse.csr_array, vectors: np.ndarray, cut: float) -> np.ndarray:
    middle, radius = (cut + _LOWEST) / 2, (cut - _LOWEST) / 2
    degree = min(round(_AMPLIFICATION / np.arccosh((1 - middle) / radius)), _MOST_DEGREE)
    previous, current = vectors, (graph @ vectors - middle * vectors) / radius
    for _ in range(degree - 1):
        following = graph @ current
        following -= middle * current
        following *= 2 / radius
        following -= previous
        previous, current = current, following
    return current
