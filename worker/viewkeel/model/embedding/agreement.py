"""Measures what views have in common, beyond what chance would give, and so what each is worth."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from viewkeel.model import parameters as tuned
from viewkeel.model.linalg import TINY, leading_eigenpairs


class Agreement:
    """Regularised correlations between every two views, shrunk by what chance explains.

    `covariance` is that of the joined codes, `owners` gives each column's view, and `overlap`
    counts the rows that each two views share.
    """

    def __init__(self, covariance: np.ndarray, owners: np.ndarray, overlap: np.ndarray) -> None:
        self._owners, own_rows = owners, np.diag(overlap)
        self._is_scant = (own_rows < tuned.FEWEST_SHARED_ROWS) & (2 * own_rows < own_rows.max())
        self._whitening = np.zeros_like(covariance)
        for view in range(len(overlap)):
            block = np.ix_(owners == view, owners == view)
            values, vectors = leading_eigenpairs(covariance[block], len(owners))
            ridge = tuned.AGREEMENT_RIDGE * values.sum() + TINY
            self._whitening[block] = vectors / np.sqrt(values + ridge)
        correlation = self._whitening.T @ covariance @ self._whitening

        members = (owners[:, None] == np.arange(len(overlap))).astype(np.float32)
        observed = members.T @ correlation**2 @ members
        size, squares = np.diag(correlation) @ members, np.diag(observed)
        rows = np.maximum(overlap, 1)
        excess = observed - np.outer(size, size) / rows
        doubt = tuned.SIGNIFICANCE * np.sqrt(2 * np.outer(squares, squares)) / rows
        self._comparable = (overlap >= tuned.FEWEST_SHARED_ROWS) & ~np.eye(len(rows), dtype=bool)
        # For each two views, the sum of their squared canonical correlations.
        self._shared = np.where(self._comparable & (excess > doubt), excess, 0)
        trust = (self._shared / (observed + TINY)).astype(np.float32)
        self._correlation = correlation * trust[np.ix_(owners, owners)]

    def weights(self, structure: np.ndarray) -> np.ndarray:
        """Each view's say, up to 1, by what it tells of itself and of the others."""
        told = structure + self._shared.max(axis=1) + tuned.LEAST_WEIGHT
        richest = np.where(self._is_scant, -np.inf, told).argmax()
        circles = connected_components(self._shared > 0)[1]
        agrees = circles == circles[richest]
        weights = np.minimum(told / told[richest] / tuned.AMPLE_SHARE, 1) ** 2
        # A view of something else cannot help, and the others may vouch for each other.
        weights[~agrees] *= 0 if agrees.sum() > 1 else (told[~agrees] / told[richest]) ** 2
        # One that cannot be compared is given the benefit of the doubt, if it has rows enough.
        weights[~self._comparable[richest] & ~agrees] = 1
        weights[self._is_scant] = 0
        return np.maximum(weights, tuned.LEAST_WEIGHT)

    def strength(self, weights: np.ndarray) -> float:
        """From 0, where no two views that have a say agree, towards 1."""
        say = np.minimum.outer(weights, weights)
        return float((say * self._shared / (self._shared + 1)).max())

    def common_axes(self, weights: np.ndarray, count: int) -> np.ndarray:
        """Directions on which the views agree (multi-view CCA), each scaled by how well."""
        say = np.sqrt(weights, dtype=np.float32)[self._owners]
        values, vectors = leading_eigenpairs(self._correlation * np.outer(say, say), count)
        return self._whitening @ (vectors * np.sqrt(values) * say[:, None])
