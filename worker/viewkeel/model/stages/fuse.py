"""Joins the views' codes into one embedding."""

from collections.abc import Sequence

import msgspec
import numpy as np

from viewkeel.model.stages.linalg import leading_eigenpairs, unit_rows
from viewkeel.model.stages.options import StageOptions

EMBEDDING_WIDTH = 64


class Fusion(msgspec.Struct):
    """`view_weights` sum to 1, in the order of the views."""

    centre: np.ndarray
    axes: np.ndarray
    view_weights: np.ndarray

    def embed(self, codes: Sequence[np.ndarray], present: np.ndarray) -> np.ndarray:
        """Rows to compare by Euclidean distance. `present` is rows by views."""
        known = np.repeat(present, [code.shape[1] for code in codes], axis=1)
        return unit_rows((np.hstack(codes) - self.centre) * known @ self.axes)


def fit_fusion(
    codes: Sequence[np.ndarray],
    present: np.ndarray,
    clusters: int | str,
    rng: np.random.Generator,
    options: StageOptions,
) -> Fusion:
    joined = np.hstack(codes)
    centre = joined.mean(axis=0)
    joined -= centre
    axes = leading_eigenpairs(joined.T @ joined, EMBEDDING_WIDTH)[1]
    return Fusion(centre, np.ascontiguousarray(axes), np.full(len(codes), 1 / len(codes)))
