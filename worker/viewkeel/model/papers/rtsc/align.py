"""Label alignment by Gaussian kernel and Hungarian matching (the paper's section 3.4)."""

import numpy as np
import scipy  # It imports `optimize`, which is slow to load, on first use.

from viewkeel.model.linalg import TINY, squared_distances
from viewkeel.model.types import NO_CLUSTER


def match_centres(
    centres: np.ndarray, consensus: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each centre's ID, the consensus centres, and the mean similarity of the matched pairs.

    The consensus centres, indexed by ID, are the first that were seen. They are added to only
    while there are fewer than the clusters found.
    """
    ids, quality = np.full(len(centres), NO_CLUSTER), 1.0
    if len(consensus):
        distances = squared_distances(centres, consensus)
        similarity = np.exp(-distances / max(distances.mean(), TINY))
        rows, columns = scipy.optimize.linear_sum_assignment(similarity, maximize=True)
        ids[rows], quality = columns, float(similarity[rows, columns].mean())
    new = ids == NO_CLUSTER
    ids[new] = len(consensus) + np.arange(new.sum())
    return ids, np.vstack([*consensus, *centres[new]]), quality
