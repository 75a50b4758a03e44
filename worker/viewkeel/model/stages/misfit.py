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
    middle, upper = np.quantile(logs, [0.5, 0.9]) if len(logs) else (0, np.inf)
    return np.array([middle, max((upper - middle) / STRANGE, LEAST_SPREAD)], np.float32)


def fence_of(logs: np.ndarray) -> float:
    """The log misfit past which a row is an outlier; wider where it rests on few rows."""
    middle, spread = norm_of(logs)
    return float(middle + (OUTLYING + 10 / np.sqrt(len(logs))) * spread)
