"""Measures what views have in common, beyond what chance would give."""

import numpy as np

from viewkeel.model.stages.linalg import TINY, leading_eigenpairs

# Keeps whitening from blowing up a view's faintest directions; a share of the view's energy.
RIDGE = 0.01
# Two views agree if their correlations exceed chance by this many standard deviations.
SIGNIFICANCE = 5.0
# With fewer items in common, two views cannot be compared.
FEWEST_SHARED_ROWS = 30
# A view that shares this much of what the best one shares keeps its whole weight.
AMPLE_SHARE = 0.05
LEAST_WEIGHT = 0.0025
# Agreement is at half strength where two views share this much.
HALF_STRENGTH = 1.0
# A view of at least this width is featureless if no direction stands out by more than this.
FEATURELESS_WIDTH, FEATURELESS_SLACK = 8, 1.25


class Agreement:
    """Regularised correlations between every two views, shrunk by what chance explains.

    `covariance` is that of the joined codes, `owners` gives each column's view, and `overlap`
    counts the rows that each two views share.
    """

    def __init__(self, covariance: np.ndarray, owners: np.ndarray, overlap: np.ndarray) -> None:
        self.overlap = overlap
        self.whitening = np.zeros_like(covariance)
        self.spectra = []
        for view in range(len(overlap)):
            block = np.ix_(owners == view, owners == view)
            values, vectors = leading_eigenpairs(covariance[block], len(owners))
            self.whitening[block] = vectors / np.sqrt(values + RIDGE * values.sum() + TINY)
            self.spectra.append(values)
        correlation = self.whitening.T @ covariance @ self.whitening

        members = (owners[:, None] == np.arange(len(overlap))).astype(np.float32)
        observed = members.T @ correlation**2 @ members
        size, squares = np.diag(correlation) @ members, np.diag(observed)
        rows = np.maximum(overlap, 1)
        excess = observed - np.outer(size, size) / rows
        doubt = SIGNIFICANCE * np.sqrt(2 * np.outer(squares, squares)) / rows
        self.comparable = (overlap >= FEWEST_SHARED_ROWS) & ~np.eye(len(overlap), dtype=bool)
        # For each two views, the sum of their squared canonical correlations.
        self.shared = np.where(self.comparable & (excess > doubt), excess, 0)
        trust = (self.shared / (observed + TINY)).astype(np.float32)
        self.correlation = correlation * trust[np.ix_(owners, owners)]

    @property
    def strength(self) -> float:
        """From 0, where no two views agree, towards 1."""
        return float(self.shared.max() / (self.shared.max() + HALF_STRENGTH))

    def weights(self) -> np.ndarray:
        """How much of each view's energy to keep, from `LEAST_WEIGHT` to 1."""
        best = self.shared.max(axis=1)
        if best.any():
            weights = best / (AMPLE_SHARE * best.max())
        else:
            weights = 1 - np.array(list(map(_is_featureless, self.spectra, np.diag(self.overlap))))
        weights[~self.comparable.any(axis=1)] = 1
        return np.clip(weights, LEAST_WEIGHT, 1, dtype=np.float64)

    def common_axes(self, count: int) -> np.ndarray:
        """Directions on which the views agree (multi-view CCA), each scaled by how well."""
        values, vectors = leading_eigenpairs(self.correlation, count)
        return self.whitening @ (vectors * np.sqrt(values))


def _is_featureless(spectrum: np.ndarray, rows: int) -> bool:
    """Whether the spectrum is as flat as that of independent noise (Marchenko and Pastur)."""
    edge = FEATURELESS_SLACK * (1 + np.sqrt(len(spectrum) / max(rows, 1))) ** 2
    flat = len(spectrum) >= FEATURELESS_WIDTH and spectrum[0] < edge * spectrum.mean()
    return bool(flat or spectrum[0] < TINY)
