import numpy as np
from scipy.spatial.distance import cdist

from tests.model.samples import blobs
from viewkeel.model.clustering.graph import is_steady, nearest_neighbours, neighbour_graph
from viewkeel.model.linalg import unit_rows


def test_neighbours_match_a_full_sort():
    points = unit_rows(blobs([500] * 4)[0][0])
    nearest, distances = nearest_neighbours(points, 8)
    exact = cdist(points, points, "cosine") + np.diag(np.full(2_000, np.inf))
    np.testing.assert_allclose(distances, np.sort(exact)[:, :8], rtol=1e-3)
    np.testing.assert_allclose(distances, np.take_along_axis(exact, nearest, 1), rtol=1e-3)


def test_a_few_newborn_rows_do_not_make_a_stream_evolve():
    rng = np.random.default_rng(0)
    topics = np.r_[rng.integers(9, size=1_900), [9] * 100]
    points = unit_rows(rng.normal(size=(10, 30))[topics] + 0.3 * rng.normal(size=(2_000, 30)))
    graph = neighbour_graph(*nearest_neighbours(points.astype(np.float32), 10))
    assert is_steady(graph, topics == 9)
    assert not is_steady(graph, np.zeros(2_000, bool))
    assert not is_steady(graph, topics > 4)
