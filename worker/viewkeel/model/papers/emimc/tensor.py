"""Consolidation: shrinking the two-slice tensor under the ARMR penalty (eq. 20 to 24).

A tensor is an array of slices by samples by width. A remover returns what the shrinking takes
away, which for the paper's weights is a very small part, and on many rows usually nothing.
"""

from collections.abc import Callable

import numpy as np

from viewkeel.model.linalg import TINY, leading_eigenpairs

LINEARISATIONS = 5

Remover = Callable[[np.ndarray], np.ndarray]


def slice_grams(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Gram matrices of two slices' Fourier transform, which is their sum and difference."""
    return np.array([part.T @ part for part in (first + second, first - second)], np.float64)


def remover_across_slices(grams: np.ndarray, weight: float, sharpness: float) -> Remover | None:
    """For any rows of a tensor with these `slice_grams`; None if it would take nothing away."""
    removers = np.array([_remover(gram, weight, sharpness) / 2 for gram in grams])

    def removed(tensor: np.ndarray) -> np.ndarray:
        of_total, of_difference = removers.astype(tensor.dtype)
        total = (tensor[0] + tensor[1]) @ of_total
        difference = (tensor[0] - tensor[1]) @ of_difference
        return np.stack([total + difference, total - difference])

    return removed if removers.any() else None


def removed_along_samples(tensor: np.ndarray, weight: float, sharpness: float) -> np.ndarray:
    """Each frequency along the samples is a 2 x m matrix. This depends on the rows' order."""
    spectrum = np.fft.rfft(tensor, axis=1).transpose(1, 0, 2)
    left, values, right = np.linalg.svd(spectrum, full_matrices=False)
    cut = left * (values - _shrunk(values, weight, sharpness))[:, None] @ right
    return np.fft.irfft(cut.transpose(1, 0, 2), tensor.shape[1], axis=1)


def _remover(gram: np.ndarray, weight: float, sharpness: float) -> np.ndarray:
    """The m x m matrix that takes a matrix with this Gram matrix to its removed part."""
    squares, vectors = leading_eigenpairs(gram, len(gram))
    values = np.sqrt(squares)
    shares = 1 - _shrunk(values, weight, sharpness) / np.maximum(values, TINY)
    # Shares below float32's resolution would only breed slow subnormal numbers.
    shares[shares < np.finfo(np.float32).eps] = 0
    return vectors * shares @ vectors.T


def _shrunk(values: np.ndarray, weight: float, sharpness: float) -> np.ndarray:
    """Eq. 24, where the penalty (1 - e^-x) / (1 + e^-x) is tanh(x / 2)."""
    shrunk = values
    for _ in range(LINEARISATIONS):
        slope = sharpness / 2 * (1 - np.tanh(sharpness * shrunk / 2) ** 2)
        shrunk = np.maximum(values - weight * slope, 0)
    return shrunk
