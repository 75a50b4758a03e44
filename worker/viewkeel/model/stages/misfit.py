"""Tells an ordinary distance from a cluster from one that marks an outlier."""

import numpy as np

# In a view's own units, where its mean energy is 1. Smaller misfits than this count as none.
MISFIT_FLOOR = 0.02
# Strangeness is in standard deviations of the misfit's logarithm, were that normal: a tenth of
# ordinary rows lie above STRANGE.
STRANGE = 1.28
LEAST_SPREAD = 0.1
OUTLYING = 4.0


def log_misfit(misfits: np.ndarray) -> np.ndarray:
    return np.log(np.minimum(misfits, 1e30) + MISFIT_FLOOR)


def norm_of(logs: np.ndarray) -> np.ndarray:
    """The middle and the spread, both unmoved by a few wild values."""
    if not len(logs):
        return np.array([0, np.inf], np.float32)
    return norms_of(logs, np.zeros(len(logs), np.intp))[0]


def norms_of(logs: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A row with the norm of each group. They are numbered from 0 without gaps."""
    sizes = np.bincount(groups)
    ranks = np.cumsum(sizes) - sizes + np.outer([0.5, 0.9], sizes - 1)
    middle, upper = np.interp(ranks, np.arange(len(logs)), logs[np.lexsort((logs, groups))])
    spread = np.maximum((upper - middle) / STRANGE, LEAST_SPREAD)
    return np.column_stack([middle, spread]).astype(np.float32)


def fence_of(logs: np.ndarray) -> float:
    """The log misfit past which a row is an outlier; wider where it rests on few rows."""
    middle, spread = norm_of(logs)
    return float(middle + (OUTLYING + 10 / np.sqrt(len(logs))) * spread)
