"""Draws anchors towards their clusters' centres, where that labels unseen rows better.

Anchors follow a cluster's shape, but each is the mean of a few rows. For round clusters that
overlap, they add only noise.
"""

import numpy as np

from viewkeel.model.stages.clustering.anchors import place_anchors
from viewkeel.model.stages.clustering.kmeans import SAME_POINT, group_means, nearest_centre
from viewkeel.model.stages.linalg import TINY, sample_rows, squared_distances

TRIAL_ROWS = 1_500
# Centres that give this share of the rows their own cluster need no anchors.
ENOUGH = 0.998
# How far from its centre, against its full distance, an anchor may be put.
REACHES = (0.5, 1.0)


def shrunk_anchors(
    embedding: np.ndarray, clusters: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The same number of points for each cluster, in one run: the centre alone, if that is best."""
    centres = group_means(embedding, clusters, clusters.max() + 1)
    trial = sample_rows(len(clusters), TRIAL_ROWS, rng)
    points, wanted = embedding[trial], clusters[trial]
    by_centres = float(np.mean(nearest_centre(points, centres) == wanted))
    if by_centres >= ENOUGH:
        return centres

    means = place_anchors(embedding, clusters, rng)
    each, shares = means.shape[0] // len(centres), means[:, trial].tocoo()
    own = np.repeat(centres, each, axis=0)
    offsets, choices = means @ embedding - own, [(by_centres, centres)]
    for reach in REACHES:
        anchors = own + reach * offsets
        distances = squared_distances(points, anchors)
        # The distance from the anchor as it would be without the row itself.
        distances[shares.col, shares.row] += SAME_POINT
        distances[shares.col, shares.row] /= (1 - reach * shares.data) ** 2 + TINY
        choices.append((float(np.mean(distances.argmin(axis=1) // each == wanted)), anchors))
    return max(choices, key=lambda choice: choice[0])[1]
