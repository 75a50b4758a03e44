import numpy as np
from scipy.spatial.distance import cdist

from tests.model.samples import blobs
from viewkeel.model.clustering.graph import nearest_neighbours
from viewkeel.model.linalg import unit_rows


def test_neighbours_match_a_full_sort():
    points = unit_rows(blobs([500] * 4)[0][0])
    nearest, distances = nearest_neighbours(points, 8)
    exact = cdist(points, points, "cosine") + np.diag(np.full(2_000, np.inf))
    np.testing.assert_allclose(distances, np.sort(exact)[:, :8], rtol=1e-3)
    np.testing.assert_allclose(distances, np.take_along_axis(exact, nearest, 1), rtol=1e-3)
