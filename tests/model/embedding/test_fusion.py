import numpy as np
import pytest

from tests.model.samples import blobs, fused, grouped, points_of
from viewkeel.model.embedding.fusion import fuse
from viewkeel.scoring import accuracy


def score(views, truth):
    return accuracy(truth, grouped(points_of(*views), truth.max() + 1))


def test_agreement_finds_classes_under_each_views_own_structure():
    shared, truth = blobs([150] * 4, views=2, separation=7)
    private = [blobs([150] * 4, separation=14, seed=seed)[0][0] for seed in (1, 2)]
    views = [np.hstack(parts) for parts in zip(shared, private, strict=True)]
    assert score(views, truth) > 0.97
    assert score([np.hstack(views)], truth) < 0.8


def test_independent_views_both_count():
    ([left], row), ([right], column) = blobs([200] * 2, seed=1), blobs([200] * 2, seed=2)
    assert score([left, right], 2 * row + column) == 1


def test_a_view_that_agrees_with_no_other_is_turned_down():
    views, _ = blobs([100] * 4, views=3)
    views[1] = np.random.default_rng(0).permutation(views[1])
    assert fused(views)[0].view_weights == pytest.approx([0.5, 0, 0.5], abs=0.01)
    assert fused(views, [1, 1, 1])[0].view_weights == pytest.approx([1 / 3] * 3)


def test_noise_is_told_from_a_lone_view():
    noise = np.random.default_rng(1).standard_normal((400, 30), np.float32)
    assert fused([noise, *blobs([100] * 4)[0]])[0].view_weights[0] < 0.01


def test_a_view_with_items_of_its_own_keeps_its_weight():
    views, _ = blobs([100] * 4, views=3)
    views[0][:100] = views[1][:100] = views[2][100:] = np.nan
    assert fused(views)[0].view_weights == pytest.approx([1 / 3] * 3)


def test_imputation_puts_a_row_near_where_its_whole_self_would_be():
    fusion, (first, *others) = fused(blobs([100] * 4, views=3)[0])
    blank = [code._replace(values=0 * code.values) for code in others]
    absent = [code._replace(present=~code.present) for code in blank]

    def shift(rest):
        moves = fuse(fusion, [first, *rest]) - fuse(fusion, [first, *others])
        return np.linalg.norm(moves, axis=1).mean()

    assert shift(absent) < 0.6 * shift(blank)
