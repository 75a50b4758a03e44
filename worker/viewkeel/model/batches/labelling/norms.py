"""How far rows usually lie from their anchors, so that the unusual can be told."""

import msgspec
import numpy as np

from viewkeel.model.stages.misfit import STRANGE, fence_of, log_misfit, norm_of, norms_of

# Rows whose median strangeness is below this are as usual.
ORDINARY = 0.5
# Where the tail is heavy, the fence lies past this quantile, by this share of its distance from
# the median. Gross outliers have left the rows by now.
TAIL, TAIL_MARGIN = 0.98, 0.7
# However tight the clusters, a row this near is no outlier; a view's mean energy is 1.
LEAST_FENCE = float(np.log(0.06))
# A cluster's own norm counts for as much as the common one once it has this many rows.
PRIOR_ROWS = 15
REMOTE_SHARE = 0.01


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
    norms.by_cluster = _by_cluster(logs, clusters)
    middle, tail = np.quantile(logs, [0.5, TAIL])
    margin = TAIL_MARGIN + 3 / np.sqrt(len(logs))
    norms.fence = max(float(tail + margin * (tail - middle)), fence_of(logs), LEAST_FENCE)
    return norms


def fit_reaches(distances: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """By cluster, the squared distance from an anchor, in the embedding, that few rows pass."""
    logs = log_misfit(distances)
    middles, spreads = _by_cluster(logs, clusters).T
    tail = np.quantile((logs - middles[clusters]) / spreads[clusters], 1 - REMOTE_SHARE)
    return np.exp(middles + max(float(tail), STRANGE) * spreads)


def _by_cluster(logs: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    sizes = np.bincount(clusters)
    trust = (sizes / (sizes + PRIOR_ROWS)).astype(np.float32)[:, None]
    return trust * norms_of(logs, clusters) + (1 - trust) * norm_of(logs)
