import numpy as np
from viewkeel.model.stages.clustering.shrinkage import shrunk_anchors

from viewkeel.model.papers.kmeans import nearest_centre


def test_round_clusters_that_overlap_get_their_centres_alone():
    rng = np.random.default_rng(0)
    truth = np.arange(1200) % 4
    points = (rng.normal(0, 0.4, (4, 30))[truth] + rng.normal(size=(1200, 30))).astype(np.float32)
    centres = [points[truth == cluster].mean(axis=0) for cluster in range(4)]
    np.testing.assert_allclose(shrunk_anchors(points, truth, rng), centres, atol=1e-5)


def test_rings_keep_anchors_that_follow_them():
    rng = np.random.default_rng(0)
    truth, angles = np.arange(1500) % 3, rng.uniform(0, 2 * np.pi, 1500)
    radii = 1 + truth + rng.normal(0, 0.05, 1500)
    rings = (radii * [np.cos(angles), np.sin(angles)]).T.astype(np.float32)
    anchors = shrunk_anchors(rings, truth, rng)
    assert (nearest_centre(rings, anchors) // (len(anchors) // 3) == truth).all()
