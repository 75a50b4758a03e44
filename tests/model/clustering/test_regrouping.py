import numpy as np
import pytest

from tests.model.samples import blobs, grouped, points_of
from viewkeel.model.linalg import unit_rows
from viewkeel.scoring import accuracy


def embedded(sizes, **settings):
    [points], truth = blobs(sizes, **settings)
    return unit_rows(points), truth


def test_the_graph_follows_shapes_that_k_means_cuts():
    rng = np.random.default_rng(0)
    truth, angles = rng.integers(2, size=800), rng.uniform(0, 2 * np.pi, 800)
    radii = 0.4 + 0.6 * truth + rng.normal(0, 0.03, 800)
    rings = (radii * [np.cos(angles), np.sin(angles)]).T.astype(np.float32)
    assert accuracy(truth, grouped(points_of(rings), 2)) == 1


def test_clusters_with_fewer_rows_than_links_are_kept_apart():
    views, truth = blobs([400, 12, 12], columns=30)
    assert accuracy(truth, grouped(points_of(*views), 3)) > 0.99


def test_hundreds_of_noisy_clusters_are_found():
    rng = np.random.default_rng(0)
    truth = np.arange(4500) % 300
    points = rng.normal(size=(300, 150))[truth] + rng.normal(0, 1.7, (4500, 150))
    assert accuracy(truth, grouped(unit_rows(points.astype(np.float32)), 300)) > 0.95


def test_copies_of_rows_change_nothing():
    points, truth = embedded([30] * 3)
    assert accuracy(np.tile(truth, 50), grouped(np.tile(points, (50, 1)), 3)) == 1


@pytest.mark.parametrize("clusters", [5, "auto"])
@pytest.mark.parametrize("rows", [1, 2, 7, 11, 16])
def test_few_rows_give_clusters_numbered_without_gaps(rows, clusters):
    found = grouped(embedded([10] * 2)[0][:rows], clusters)
    assert set(found) == set(range(found.max() + 1))
    assert clusters == "auto" or found.max() + 1 == min(rows, clusters)


def test_a_poor_warm_start_is_replaced():
    points, truth = embedded([50] * 6)
    warm = np.where(truth == 0, 7 + np.arange(300) % 2, np.maximum(truth, 2))
    assert accuracy(truth, grouped(points, 6, warm)) == 1


@pytest.mark.parametrize("sizes", [[200] * 2, [500, 100, 30], [20] * 37])
def test_the_count_of_plain_clusters_is_found(sizes):
    points, truth = embedded(sizes)
    assert accuracy(truth, grouped(points, "auto")) == 1


def test_one_cloud_is_one_cluster():
    cloud = np.random.default_rng(0).standard_normal((400, 50), np.float32)
    assert not grouped(unit_rows(cloud), "auto").any()
