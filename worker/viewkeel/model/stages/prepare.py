"""Turns one raw view into short codes of unit mean energy."""

import msgspec
import numpy as np
from scipy import sparse

from viewkeel.model.matrices import dense_form, present_rows
from viewkeel.model.precision import as_float32, far_origin
from viewkeel.model.stages import scaling
from viewkeel.model.stages.linalg import (
    TINY,
    leading_eigenpairs,
    orthonormal,
    row_chunks,
    sample_rows,
    squared_lengths,
    unit_rows,
)
from viewkeel.model.stages.options import StageOptions
from viewkeel.model.stages.threads import one_blas_thread
from viewkeel.model.types import Matrix

# Random directions outside the axes, which measure how much of a row its code leaves out.
PROBES = 6
DENSE_FIT_ROWS, SPARSE_FIT_ROWS = 2_000, 10_000
MOST_COUNT_COLUMNS = 30_000
# A row of few counts says little: with this many, its code has half the energy of a long row's.
PRIOR_ENTRIES = 10
# Up to this many columns the axes are exact; past it they come from a few power iterations.
EXACT_COLUMNS = 128
DENSE_ITERATIONS, SPARSE_ITERATIONS = 2, 6
OVERSAMPLING = 14
# Axes with a smaller share of the first one's energy are rounding errors.
LEAST_ENERGY = 1e-6
# An axis's energy is lowered by this power of itself, so that a few strong ones do not rule.
WHITENING = 0.25
# Longer codes are cut back, so that one wild row cannot outweigh all the others.
LONGEST_CODE = 8.0
# With a centre this many spreads from zero, float32 cannot subtract it after the product.
FAR_CENTRE = 100.0


class Projection(msgspec.Struct, kw_only=True):
    """Scaling and principal axes folded into `axes`, whose columns past `width` are probes."""

    columns: int
    width: int
    # Float64 where float32 would flatten a column. Such a projection is also `far`.
    centre: np.ndarray
    axes: np.ndarray
    offset: np.ndarray
    roots: bool = False
    far: bool = False
    # Only for counts: each column's weight, and the columns that `axes` has a row for.
    weights: np.ndarray | None = None
    kept: np.ndarray | None = None

    @property
    def is_precise(self) -> bool:
        """Whether it needs the rows as they came, and not narrowed to float32."""
        return self.centre.dtype == np.float64

    def encode(self, data: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """The rows' codes, and which rows are present. An absent row's code is zero."""
        return self.sketch(data)[:2]

    def sketch(self, data: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `encode`, and then the energy of each row that its code leaves out."""
        multiply = self._of_values if self.kept is None else self._of_counts
        with np.errstate(over="ignore", invalid="ignore"):
            products, present = multiply(data if self.is_precise else as_float32(data))
            products[~present] = 0
            wild = np.flatnonzero(~(squared_lengths(products) <= LONGEST_CODE**2))
        if len(wild):
            bounded = np.nan_to_num(products[wild]).astype(np.float64)
            products[wild] = LONGEST_CODE * unit_rows(bounded)
        return products[:, : self.width], present, squared_lengths(products[:, self.width :])

    def _of_values(self, data: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """One product over the raw data; only rows that it cannot serve are done by parts."""
        present = present_rows(data)
        if self.roots or self.far:
            products = np.empty((len(present), self.axes.shape[1]), np.float32)
            redo = np.arange(len(present))
        else:
            products = data @ self.axes
            products -= self.offset
            redo = np.flatnonzero(present & ~np.isfinite(products[:, 0]))
        for chunk in row_chunks(len(redo), self.columns):
            rows = dense_form(data[redo[chunk]])
            rows = (scaling.signed_roots(rows) if self.roots else rows) - self.centre
            rows[np.isnan(rows)] = 0
            products[redo[chunk]] = as_float32(rows) @ self.axes
        return products, present

    def _of_counts(self, data: Matrix) -> tuple[np.ndarray, np.ndarray]:
        assert self.weights is not None
        counts = _sparse(data)
        rows = scaling.weighted_counts(counts, self.weights)[:, self.kept]
        entries = np.diff(counts.indptr).astype(np.float32)
        evidence = np.sqrt(entries / (entries + PRIOR_ENTRIES))
        # A code's length says how common its words are, and only its direction says the topic.
        return unit_rows(rows @ self.axes - self.offset) * evidence[:, None], entries > 0


@one_blas_thread()
def fit_projection(data: Matrix, rng: np.random.Generator, options: StageOptions) -> Projection:
    """Dense and sparse forms of one view give the same projection."""
    rows = np.flatnonzero(present_rows(data))
    glance = data[rows[:: len(rows) // scaling.FENCE_ROWS + 1]]
    # Wide sparse data stays sparse whatever the switch says: it might not fit in memory.
    if scaling.holds_counts(glance) and (options.counts or data.shape[1] > MOST_COUNT_COLUMNS):
        counts = _sparse(as_float32(data))
        rows = np.flatnonzero(present_rows(counts))
        return _fit_counts(counts[rows[sample_rows(len(rows), SPARSE_FIT_ROWS, rng)]], rng, options)
    if not len(rows):
        return _fit_values(np.zeros((1, data.shape[1]), np.float32), rng, options)
    sample = dense_form(data[rows[sample_rows(len(rows), DENSE_FIT_ROWS, rng)]])
    return _fit_values(sample, rng, options)


def _fit_values(sample: np.ndarray, rng: np.random.Generator, options: StageOptions) -> Projection:
    origin = far_origin(sample)
    sample = as_float32(sample, origin)
    roots = options.roots and origin is None and scaling.holds_histograms(sample)
    sample = scaling.signed_roots(sample) if roots else sample
    centre, scale = scaling.standardise(sample)
    axes, codes = _principal_axes(
        sample, np.zeros_like(centre), options.axes, DENSE_ITERATIONS, rng
    )
    columns, width = axes.shape
    probes = rng.standard_normal((columns, PROBES * (width < columns)), dtype=np.float32)
    probes -= axes @ (axes.T @ probes)
    probes /= np.sqrt(PROBES * (squared_lengths(codes).mean() or 1))
    axes = np.hstack([axes * _gains(codes, options), probes]) * scale[:, None]
    return Projection(
        columns=columns,
        width=width,
        centre=centre if origin is None else origin + centre,
        axes=axes,
        offset=centre @ axes,
        roots=roots,
        far=origin is not None or bool(np.abs(centre * scale).max() > FAR_CENTRE),
    )


def _fit_counts(
    sample: sparse.csr_array, rng: np.random.Generator, options: StageOptions
) -> Projection:
    """It has no probes: what a code leaves out of a text is mostly chance."""
    weights, filled = scaling.rarity(sample)
    # A column that one row alone fills links no two rows.
    count = np.clip(np.count_nonzero(filled > 1), 1, MOST_COUNT_COLUMNS)
    kept = np.sort(np.argsort(-filled, kind="stable")[:count])
    rows = scaling.weighted_counts(sample, weights)[:, kept]
    centre = (rows.sum(axis=0) / max(rows.shape[0], 1)).astype(np.float32)
    axes = _principal_axes(rows, centre, options.axes, SPARSE_ITERATIONS, rng)[0]
    return Projection(
        columns=sample.shape[1],
        width=axes.shape[1],
        centre=centre,
        axes=axes,
        offset=centre @ axes,
        weights=weights,
        kept=kept,
    )


def _principal_axes(
    sample: Matrix, centre: np.ndarray, count: int, iterations: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The axes and the sample's codes. A view that never varies gets one axis of zeros."""
    rows, columns = sample.shape
    if columns <= EXACT_COLUMNS:
        basis = np.eye(columns, dtype=np.float32)
    else:
        basis = rng.standard_normal((columns, count + OVERSAMPLING), dtype=np.float32)
        for _ in range(iterations):
            basis = orthonormal(sample.T @ (sample @ basis - centre @ basis))
    codes = sample @ basis - centre @ basis
    energy, turn = leading_eigenpairs(codes.T @ codes / max(rows, 1), count)
    if energy.sum() < TINY:
        return np.zeros((columns, 1), np.float32), np.zeros((rows, 1), np.float32)
    turn = turn[:, energy > LEAST_ENERGY * energy[0]]
    return basis @ turn, codes @ turn


def _gains(codes: np.ndarray, options: StageOptions) -> np.ndarray:
    """A factor for each axis; together they give the codes unit mean energy."""
    energy = (codes**2).mean(axis=0) + TINY
    gains = energy ** (-WHITENING / 2 * options.tempering)
    return gains / np.sqrt(energy @ gains**2)


def _sparse(data: Matrix) -> sparse.csr_array:
    """The cells that are neither zero nor NaN."""
    if isinstance(data, np.ndarray):
        cells = np.concatenate(
            [
                np.flatnonzero(np.abs(data[chunk]) > 0) + chunk.start * data.shape[1]
                for chunk in row_chunks(*data.shape)
            ]
        )
        places = np.divmod(cells, data.shape[1])
        return sparse.csr_array((data[places], places), data.shape)
    counts = data.copy()
    counts.sum_duplicates()
    counts.data[np.isnan(counts.data)] = 0
    counts.eliminate_zeros()
    return counts
