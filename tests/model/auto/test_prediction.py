import numpy as np

from tests.model.samples import fused
from viewkeel.model.auto.prediction import fit_predictor, predict
from viewkeel.model.embedding.fusion import embed


def nearest_clusters(view, truth, known):
    """Of every row, by prototypes that are fitted on the first `known`."""
    fusion, codes = fused([view])
    points, coverage = (values[:known] for values in embed(fusion, codes))
    predictor, _ = fit_predictor(fusion, points, coverage, truth[:known], np.random.default_rng(0))
    return predict(predictor, codes).nearest


def test_round_clusters_that_overlap_are_told_apart_as_by_their_centres():
    rng = np.random.default_rng(0)
    truth = np.arange(6_000) % 4
    view = (rng.normal(0, 0.4, (4, 30))[truth] + rng.normal(size=(6_000, 30))).astype(np.float32)
    centres = np.array([view[cluster:1_200:4].mean(axis=0) for cluster in range(4)])
    by_centres = np.linalg.norm(view[:, None] - centres, axis=2).argmin(axis=1)
    found = nearest_clusters(view, truth, 1_200)
    assert np.mean((found == truth)[1_200:]) > np.mean((by_centres == truth)[1_200:]) - 0.02


def test_rings_keep_prototypes_that_follow_them():
    rng = np.random.default_rng(0)
    truth, angles = np.arange(1500) % 3, rng.uniform(0, 2 * np.pi, 1500)
    radii = 1 + truth + rng.normal(0, 0.05, 1500)
    rings = (radii * [np.cos(angles), np.sin(angles)]).T.astype(np.float32)
    assert (nearest_clusters(rings, truth, 1_500) == truth).all()
