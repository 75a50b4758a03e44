"""How far rows usually lie from their anchors, so that the unusual can be told."""

import msgspec
import numpy as np

# In a view's own units, where its mean energy is 1. Smaller misfits than this count as none.
MISFIT_FLOOR = 0.02
# Strangeness is in standard deviations of the misfit's logarithm, were that normal: a tenth of
# ordinary rows lie above STRANGE. Rows whose median is below ORDINARY are as usual.
STRANGE, STRANGE_SHARE = 1.28, 0.1
ORDINARY = 0.5
LEAST_SPREAD = 0.1
OUTLYING = 4.0
# A cluster's own norm counts for as much as the common one once it has this many rows.
PRIOR_ROWS = 15


def log_misfit(misfits: np.ndarray) -> np.ndarray:
    return np.log(misfits + MISFIT_FLOOR)


def norm_of(logs: np.ndarray) -> np.ndarray:
    """The middle and the spread, both unmoved by a few wild values."""
    middle, upper = np.quantile(logs, [0.5, 1 - STRANGE_SHARE]) if len(logs) else (0, np.inf)
    return np.array([middle, max((upper - middle) / STRANGE, LEAST_SPREAD)], np.float32)


def fence_of(logs: np.ndarray) -> float:
    """The log misfit past which a row is an outlier; wider where it rests on few rows."""
    middle, spread = norm_of(logs)
    return float(middle + (OUTLYING + 10 / np.sqrt(len(logs))) * spread)


class Norms(msgspec.Struct):
    """`by_cluster` and `by_view` hold a middle and a spread a row."""

    view_weights: np.ndarray
    view_means: np.ndarray
    by_cluster: np.ndarray
    by_view: np.ndarray
    fence: float

    def overall(self, misfits: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The log misfit over all views, as if those that a row lacks were like those it has."""
        usual = self.view_weights * self.view_means
        share = known @ (usual / usual.sum())
        return log_misfit(misfits @ self.view_weights / np.maximum(share, 1e-6))

    def strangeness(self, logs: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        middle, spread = self.by_cluster.take(clusters, axis=0).T
        return (logs - middle) / spread

    def view_strangeness(self, misfits: np.ndarray) -> np.ndarray:
        return (log_misfit(misfits) - self.by_view[:, 0]) / self.by_view[:, 1]


def fit_norms(
    misfits: np.ndarray, known: np.ndarray, clusters: np.ndarray, view_weights: np.ndarray
) -> Norms:
    """From the misfits of rows to anchors that were fitted without them."""
    by_view = np.array([norm_of(log_misfit(m[k])) for m, k in zip(misfits.T, known.T, strict=True)])
    weights = np.maximum(view_weights, 1e-6).astype(np.float32)
    norms = Norms(weights, np.exp(by_view[:, 0]), by_view[:0], by_view, 0)
    logs = norms.overall(misfits, known)
    sizes = np.bincount(clusters)
    own = np.array([norm_of(logs[clusters == cluster]) for cluster in range(len(sizes))])
    trust = (sizes / (sizes + PRIOR_ROWS)).astype(np.float32)[:, None]
    norms.by_cluster = trust * own + (1 - trust) * norm_of(logs)
    norms.fence = fence_of(logs)
    return norms
