"""Shortens a view's rows once, so that no iteration of the solver touches the raw data.

The basis A is sought within the view's leading principal axes. Whatever a row holds outside them
then only adds to the length of its residual, and one column that carries that length stands for
all of it. For a view no wider than the axes kept, this is exact.
"""

import numpy as np

from viewkeel.model.embedding.scaling import FENCE_ROWS, RELATIVE_RESOLUTION, holds_counts
from viewkeel.model.linalg import orthonormal, row_chunks, sample_rows, squared_lengths
from viewkeel.model.matrices import dense_form, present_rows
from viewkeel.model.papers.algebra import column_means
from viewkeel.model.precision import as_float32, far_centres, far_origin
from viewkeel.model.types import Matrix

SPARE_AXES = 13
FIT_ROWS = 5_000
POWER_ROUNDS = 5
# Within these bounds float32 holds the square of a row's length.
SAFE_ENERGY = (1e-30, 1e30)
# With a column this many spreads from zero, float32 can hardly tell the rows' directions apart.
FAR_CENTRE = 1_000.0


def shortened(data: Matrix, width: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The unit rows on the leading axes, with the leftover length last; and which they are.

    There are at least `width` axes, as zeros pad a narrow view. A row that is missing or all zero
    has no direction, and is left out. A column that float32 would flatten is centred first.
    """
    sample = data[sample_rows(data.shape[0], FIT_ROWS, rng)]
    origin = _origin(sample)
    sample = as_float32(sample, origin)
    means = column_means(sample)
    axes = _leading_axes(sample, means, width + SPARE_AXES, rng)
    kept = axes.shape[1]
    rows = np.zeros((data.shape[0], max(kept, width) + 1), np.float32)
    usable = np.empty(len(rows), bool)
    for span in row_chunks(*data.shape):
        block, scale = _measured(as_float32(data[span], origin), means)
        rows[span, :kept], usable[span] = block @ axes * scale[:, None], scale > 0
    if kept < data.shape[1]:
        rows[:, -1] = np.sqrt(np.maximum(1 - squared_lengths(rows), 0))
    return rows[usable], usable


def _origin(sample: Matrix) -> np.ndarray | None:
    """Unit rows flatten a column sooner than narrowing does, and in float32 input too."""
    origin, rows = far_origin(sample), np.flatnonzero(present_rows(sample))
    glance = sample[rows[:: len(rows) // FENCE_ROWS + 1]]
    if not len(rows) or holds_counts(glance):
        return origin
    further = far_centres(dense_form(as_float32(glance, origin)), FAR_CENTRE, RELATIVE_RESOLUTION)
    return further + (0 if origin is None else origin) if further.any() else origin


def _leading_axes(
    sample: Matrix, means: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """An orthonormal basis near the leading axes of the unit rows, by subspace iteration."""
    if sample.shape[1] <= count:
        return np.eye(sample.shape[1], dtype=np.float32)
    sample, scale = _measured(sample, means)
    # Columns that the sample never uses would only slow each round.
    used = np.flatnonzero((sample != 0).sum(axis=0))
    unit = (sample[:, used] * scale[:, None]).astype(np.float32)
    basis = rng.standard_normal((len(used), count), np.float32)
    for _ in range(POWER_ROUNDS):
        basis = orthonormal(unit.T @ (unit @ basis))
    axes = np.zeros((sample.shape[1], count), np.float32)
    axes[used, : basis.shape[1]] = basis
    return axes


def _measured(block: Matrix, means: np.ndarray) -> tuple[Matrix, np.ndarray]:
    """The rows with their missing cells filled, and one over each one's length, or zero."""
    if not isinstance(block, np.ndarray):
        if (gaps := np.isnan(block.data)).any():
            block = block.copy()
            block.data[gaps] = means[block.indices[gaps]]
        energy = block.astype(np.float64).power(2).sum(axis=1)
    else:
        with np.errstate(over="ignore"):
            energy = squared_lengths(block).astype(np.float64)
        odd = np.flatnonzero(energy != energy.clip(*SAFE_ENERGY))
        if len(odd):
            gaps = np.isnan(block[odd])
            filled = np.where(gaps, means, block[odd]) * ~gaps.all(axis=1, keepdims=True)
            block = block.copy()
            block[odd], energy[odd] = filled, squared_lengths(filled)
    return block, (energy > 0) / np.sqrt(np.where(energy > 0, energy, 1))
