"""Joins the views' codes into one embedding."""

from collections.abc import Sequence

import msgspec
import numpy as np

from viewkeel.model.stages.agreement import Agreement
from viewkeel.model.stages.linalg import TINY, leading_eigenpairs, row_chunks, squared_lengths
from viewkeel.model.stages.options import StageOptions
from viewkeel.model.stages.threads import one_blas_thread

# Many views share this many columns, each giving its leading ones.
JOINED_WIDTH = 384
# The share of the joined energy that imputation takes for noise.
IMPUTATION_RIDGE = 0.002
# The lift is this over the number of dimensions that the rows fill.
LIFT = 2.0
# An axis with a greater kurtosis describes only a few rows.
HEAVY_TAILS = 5.0
LEAST_ENERGY = 1e-4


class Fusion(msgspec.Struct, kw_only=True):
    """A linear map from the joined codes, and then a projection on a sphere.

    Rows are lifted by `lift` along one more axis and scaled to unit length. With many dimensions
    the lift is slight and only a row's direction counts; with few, its length counts too.
    """

    widths: list[int]
    centre: np.ndarray
    axes: np.ndarray
    lift: float
    # A factor model of the joined codes, which estimates absent views from present ones.
    loadings: np.ndarray
    noise: float
    # They sum to 1, in the order of the views.
    view_weights: np.ndarray

    def embed(self, codes: Sequence[np.ndarray], present: np.ndarray) -> np.ndarray:
        """Rows to compare by Euclidean distance. `present` is rows by views."""
        lift = np.full(len(present), self.lift, np.float32)
        embedding = np.column_stack([self.project(codes, present), lift])
        embedding /= np.sqrt(squared_lengths(embedding))[:, None]
        return embedding

    def project(self, codes: Sequence[np.ndarray], present: np.ndarray) -> np.ndarray:
        """The linear part of `embed`, of unit mean energy."""
        out = np.empty((len(present), self.axes.shape[1]), np.float32)
        for chunk in row_chunks(len(present), len(self.centre)):
            np.matmul(_join(codes, self.widths, chunk), self.axes, out=out[chunk])
        out -= self.centre @ self.axes
        if not present.all():
            partial = np.flatnonzero(~present.all(axis=1))
            out[partial] = self._imputed(_join(codes, self.widths, partial), present[partial])
        return out

    def _imputed(self, joined: np.ndarray, present: np.ndarray) -> np.ndarray:
        """`project`, with absent views filled in from the factors that the present ones show."""
        known = np.repeat(present, self.widths, axis=1)
        joined = (joined - self.centre) * known
        factors, width = joined @ self.loadings, self.loadings.shape[1]
        parts = np.split(self.loadings, np.cumsum(self.widths[:-1], dtype=int))
        precisions = np.array([(part.T @ part).ravel() for part in parts])
        prior = self.noise * np.eye(width, dtype=np.float32)
        # Rows that have the same views share one solve.
        order = np.lexsort(present.T)
        for rows in np.split(
            order, np.flatnonzero(np.diff(present[order], axis=0).any(axis=1)) + 1
        ):
            precision = (present[rows[0]] @ precisions).reshape(width, width) + prior
            factors[rows] = np.linalg.solve(precision, factors[rows].T).T
        return np.where(known, joined, factors @ self.loadings.T) @ self.axes


@one_blas_thread()
def fit_fusion(
    codes: Sequence[np.ndarray],
    present: np.ndarray,
    options: StageOptions,
    shares: np.ndarray | float = 1.0,
) -> Fusion:
    """The plain join of the weighted views, beside the directions on which they agree.

    `shares` says how many views each code stands for.
    """
    width = options.axes * 3 // 2
    widths = [min(code.shape[1], JOINED_WIDTH // len(codes)) for code in codes]
    owners = np.repeat(np.arange(len(codes)), widths)
    overlap = present.T.astype(np.float32) @ present
    joined = _join(codes, widths, slice(None))
    centre, covariance, kurtosis = _moments(joined, present, owners, overlap)

    agreement = Agreement(covariance, owners, overlap)
    weights = shares * (agreement.weights() if options.weighting else np.ones(len(codes)))
    weights /= weights.sum()
    emphasis = weights[owners]
    if options.tails and agreement.strength:
        emphasis *= (HEAVY_TAILS / np.maximum(kurtosis, HEAVY_TAILS)) ** 2
    # The squared distance between two rows of joined codes x and y is (x - y)' metric (x - y).
    metric = _of_unit_energy(np.diag(emphasis), covariance)
    if options.agreement and agreement.strength:
        common = agreement.common_axes(width).astype(np.float64)
        metric += agreement.strength * _of_unit_energy(common @ common.T, covariance)
    axes, energy = _embedding_axes(metric, covariance, width)

    loadings = covariance @ axes / np.sqrt(energy + LEAST_ENERGY)
    unexplained = max(float(np.trace(covariance) - (loadings**2).sum()), 0) / len(owners)
    return Fusion(
        widths=widths,
        centre=centre,
        axes=axes,
        # One over the sum of the squared shares is the number of dimensions that the rows fill.
        lift=LIFT * float(energy @ energy) or 1.0,
        loadings=loadings * options.imputation,
        noise=unexplained + IMPUTATION_RIDGE,
        view_weights=weights,
    )


def _join(codes: Sequence[np.ndarray], widths: list[int], rows: np.ndarray | slice) -> np.ndarray:
    return np.hstack([code[rows, :width] for code, width in zip(codes, widths, strict=True)])


def _moments(
    joined: np.ndarray, present: np.ndarray, owners: np.ndarray, overlap: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, covariance and kurtosis, each entry from the rows that have the views it needs.

    `joined` is used up.
    """
    known = 1 if present.all() else present.take(owners, axis=1)
    rows = np.maximum(overlap, 1)[np.ix_(owners, owners)]
    joined *= known
    centre = joined.sum(axis=0) / np.diag(rows)
    joined -= centre
    joined *= known
    covariance = joined.T @ joined / rows
    fourth = squared_lengths(np.square(joined, out=joined).T) / np.diag(rows)
    return centre, covariance, fourth / (np.diag(covariance) ** 2 + TINY)


def _of_unit_energy(metric: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return metric / max((metric * covariance).sum(), LEAST_ENERGY)


def _embedding_axes(
    metric: np.ndarray, covariance: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The principal axes under `metric`, and each one's share of the energy, which is 1 in all."""
    root = np.linalg.cholesky(metric).astype(np.float32)
    energy, turn = leading_eigenpairs(root.T @ covariance @ root, width)
    total = max(float(energy.sum()), LEAST_ENERGY)
    return root @ turn / total**0.5, energy / total
