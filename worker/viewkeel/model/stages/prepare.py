"""Turns one raw view into short codes of unit mean energy."""

import msgspec
import numpy as np
from scipy import sparse

from viewkeel.model.stages.linalg import TINY, leading_eigenpairs, sample_rows
from viewkeel.model.stages.options import StageOptions
from viewkeel.model.types import Matrix

CODE_WIDTH = 50
FIT_ROWS = 3_000


class Projection(msgspec.Struct):
    """Centring, scaling and principal axes, folded into one matrix."""

    centre: np.ndarray
    axes: np.ndarray

    @property
    def columns(self) -> int:
        return len(self.centre)

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    def encode(self, data: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """The rows' codes, and which rows are present. An absent row's code is zero."""
        codes = data @ self.axes - self.centre @ self.axes
        present = np.ones(len(codes), bool)
        gaps = np.flatnonzero(np.isnan(codes[:, 0]))
        if len(gaps):
            present[gaps] = ~np.isnan(data[gaps]).all(axis=1)
            codes[gaps] = np.nan_to_num(data[gaps] - self.centre) @ self.axes
        return codes, present


def fit_projection(data: Matrix, rng: np.random.Generator, options: StageOptions) -> Projection:
    sample = data[sample_rows(data.shape[0], FIT_ROWS, rng)]
    sample = (sample.toarray() if sparse.issparse(sample) else sample).astype(np.float64)
    known = np.maximum((~np.isnan(sample)).sum(axis=0), 1)
    centre = np.nansum(sample, axis=0) / known
    sample = np.nan_to_num(sample - centre)
    spread = np.sqrt((sample**2).sum(axis=0) / known)
    varies = spread > 0
    scale = varies / (spread + 0.05 * (np.median(spread[varies]) if varies.any() else 1))
    sample = (sample * scale).astype(np.float32)
    basis = rng.standard_normal((sample.shape[1], CODE_WIDTH + 10), dtype=np.float32)
    for _ in range(3):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    codes = sample @ basis
    energy, turn = leading_eigenpairs(codes.T @ codes / len(codes), CODE_WIDTH)
    axes = scale[:, None] * (basis @ turn) / np.sqrt(max(energy.sum(), TINY))
    return Projection(centre.astype(np.float32), axes.astype(np.float32))
