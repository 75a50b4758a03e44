import numpy as np

from tests.model.samples import blobs, points_of
from viewkeel.model import parameters as tuned
from viewkeel.model.clustering.graph import nearest_neighbours, neighbour_graph
from viewkeel.model.clustering.spectral import leading_modes
from viewkeel.model.linalg import unit_rows


def normalised_graph(points, links):
    """It, and its eigenvalues from a dense solver."""
    graph = neighbour_graph(*nearest_neighbours(points, links))
    scale = graph.sum(axis=1) ** -0.5
    graph = graph.multiply(scale).multiply(scale[:, None]).tocsr()
    return graph, np.linalg.eigvalsh(graph.toarray())[::-1]


def test_coarse_graphs_keep_the_modes_of_small_clusters():
    graph, exact = normalised_graph(
        points_of(*blobs([1200, 600, 20, 20], columns=30)[0]), tuned.FEW_NEIGHBOURS
    )
    for seed in range(12):
        values, _ = leading_modes(graph, 12, np.random.default_rng(seed))
        np.testing.assert_allclose(values[:4], exact[:4], atol=0.003)


def test_modes_match_a_dense_solver_with_repeated_eigenvalues():
    graph, exact = normalised_graph(unit_rows(blobs([100] * 6)[0][0]), 10)
    values, _ = leading_modes(graph, 18, np.random.default_rng(0))
    np.testing.assert_allclose(values[:6], 1, atol=1e-4)
    np.testing.assert_allclose(values[:10], exact[:10], atol=0.03)
