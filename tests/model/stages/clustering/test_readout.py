import numpy as np
import pytest
from scipy.spatial.distance import cdist
from viewkeel.model.stages.clustering.graph import leading_modes, neighbour_graph
from viewkeel.model.stages.clustering.neighbours import nearest_neighbours
from viewkeel.model.stages.clustering.readout import read_out
from viewkeel.model.stages.options import StageOptions
from viewkeel.model.stages.prepare import fit_projection

from tests.model.stages.samples import blobs
from viewkeel.model.linalg import unit_rows
from viewkeel.scoring import accuracy


def read(points, clusters, warm=None, **switches):
    return read_out(points, clusters, np.random.default_rng(0), StageOptions(**switches), warm)


def embedded(sizes, **settings):
    [points], truth = blobs(sizes, **settings)
    return unit_rows(points), truth


def tempered(sizes):
    """Centred and evened out as an embedding is, so that a small cluster's links reach others."""
    [points], truth = blobs(sizes, columns=30)
    codes = fit_projection(points, np.random.default_rng(0), StageOptions()).encode(points)[0]
    return unit_rows(codes), truth


def test_neighbours_match_a_full_sort():
    points = embedded([400] * 2)[0]
    nearest, distances = nearest_neighbours(points, 8)
    exact = cdist(points, points, "sqeuclidean") + np.diag(np.full(800, np.inf))
    np.testing.assert_allclose(distances, np.sort(exact)[:, :8], rtol=1e-3)
    np.testing.assert_allclose(distances, np.take_along_axis(exact, nearest, 1), rtol=1e-3)


def test_a_search_by_cells_finds_nearly_every_neighbour():
    points = embedded([500] * 4)[0]
    nearest = nearest_neighbours(points, 10)[0]
    exact = np.argsort(cdist(points, points))[:, 1:11]
    assert (nearest[:, :, None] == exact[:, None]).sum() > 0.93 * exact.size
    assert not (nearest == np.arange(2000)[:, None]).any()


def test_coarse_graphs_keep_the_modes_of_small_clusters():
    points = tempered([1200, 600, 20, 20])[0]
    graph = neighbour_graph(*nearest_neighbours(points, 30), mutual=True)
    exact = np.linalg.eigvalsh(graph.toarray())[::-1][:4]
    for seed in range(12):
        values, _ = leading_modes(graph, 12, np.random.default_rng(seed))
        np.testing.assert_allclose(values[:4], exact, atol=0.003)


def test_modes_match_a_dense_solver_with_repeated_eigenvalues():
    graph = neighbour_graph(*nearest_neighbours(embedded([100] * 6)[0], 10), mutual=True)
    values, _ = leading_modes(graph, 18, np.random.default_rng(0))
    np.testing.assert_allclose(values[:6], 1, atol=1e-4)
    np.testing.assert_allclose(
        values[:10], np.linalg.eigvalsh(graph.toarray())[::-1][:10], atol=0.03
    )


def test_the_graph_follows_shapes_that_k_means_cuts():
    rng = np.random.default_rng(0)
    truth, angles = rng.integers(2, size=800), rng.uniform(0, 2 * np.pi, 800)
    radii = 0.4 + 0.6 * truth + rng.normal(0, 0.03, 800)
    rings = (radii * [np.cos(angles), np.sin(angles)]).T.astype(np.float32)
    assert accuracy(truth, read(rings, 2)) == 1
    assert accuracy(truth, read(rings, 2, graph=False)) < 0.8


def test_clusters_with_fewer_rows_than_links_are_kept_apart():
    points, truth = tempered([400, 12, 12])
    assert accuracy(truth, read(points, 3)) > 0.99


def test_hundreds_of_noisy_clusters_are_found():
    rng = np.random.default_rng(0)
    truth = np.arange(4500) % 300
    points = rng.normal(size=(300, 150))[truth] + rng.normal(0, 1.7, (4500, 150))
    assert accuracy(truth, read(unit_rows(points.astype(np.float32)), 300)) > 0.95


def test_copies_of_rows_change_nothing():
    points, truth = embedded([30] * 3)
    assert accuracy(np.tile(truth, 50), read(np.tile(points, (50, 1)), 3)) == 1


@pytest.mark.parametrize("clusters", [5, "auto"])
@pytest.mark.parametrize("rows", [1, 2, 7, 11, 16])
def test_few_rows_give_clusters_numbered_without_gaps(rows, clusters):
    found = read(embedded([10] * 2)[0][:rows], clusters)
    assert set(found) == set(range(found.max() + 1))
    assert clusters == "auto" or found.max() + 1 == min(rows, clusters)


def test_a_poor_warm_start_is_replaced():
    points, truth = embedded([50] * 6)
    warm = np.where(truth == 0, 7 + np.arange(300) % 2, np.maximum(truth, 2))
    assert accuracy(truth, read(points, 6, warm)) == 1


@pytest.mark.parametrize("sizes", [[200] * 2, [500, 100, 30], [20] * 37])
def test_the_count_of_plain_clusters_is_found(sizes):
    points, truth = embedded(sizes)
    assert accuracy(truth, read(points, "auto")) == 1


def test_one_cloud_is_one_cluster():
    cloud = np.random.default_rng(0).standard_normal((400, 50), np.float32)
    assert not read(unit_rows(cloud), "auto").any()
