import numpy as np
import pytest
from viewkeel.model.stages.clustering.readout import read_out
from viewkeel.model.stages.fuse import fit_fusion
from viewkeel.model.stages.options import StageOptions
from viewkeel.model.stages.prepare import fit_projection

from tests.model.stages.samples import blobs
from viewkeel.scoring import accuracy


def fused(views, **switches):
    options, rng = StageOptions(**switches), np.random.default_rng(0)
    codes, present = zip(*(fit_projection(v, rng, options).encode(v) for v in views), strict=True)
    present = np.column_stack(present)
    return fit_fusion(codes, present, options), codes, present


def score(views, truth, **switches):
    fusion, codes, present = fused(views, **switches)
    count, rng = truth.max() + 1, np.random.default_rng(0)
    return accuracy(truth, read_out(fusion.embed(codes, present), count, rng, StageOptions()))


def test_agreement_finds_classes_under_each_views_own_structure():
    shared, truth = blobs([150] * 4, views=2, separation=7)
    private = [blobs([150] * 4, separation=14, seed=seed)[0][0] for seed in (1, 2)]
    views = [np.hstack(parts) for parts in zip(shared, private, strict=True)]
    assert score(views, truth) > 0.97
    assert score(views, truth, agreement=False) < 0.8


def test_independent_views_both_count():
    ([left], row), ([right], column) = blobs([200] * 2, seed=1), blobs([200] * 2, seed=2)
    assert score([left, right], 2 * row + column) == 1


def test_a_view_that_agrees_with_no_other_is_turned_down():
    views, _ = blobs([100] * 4, views=3)
    views[1] = np.random.default_rng(0).permutation(views[1])
    assert fused(views)[0].view_weights == pytest.approx([0.5, 0, 0.5], abs=0.01)
    assert fused(views, weighting=False)[0].view_weights == pytest.approx([1 / 3] * 3)


def test_noise_is_told_from_a_lone_view():
    noise = np.random.default_rng(1).standard_normal((400, 30), np.float32)
    assert fused([noise, *blobs([100] * 4)[0]])[0].view_weights[0] < 0.01


def test_a_view_with_items_of_its_own_keeps_its_weight():
    views, _ = blobs([100] * 4, views=3)
    views[0][:100] = views[1][:100] = views[2][100:] = np.nan
    assert fused(views)[0].view_weights == pytest.approx([1 / 3] * 3)


def test_imputation_puts_a_row_near_where_its_whole_self_would_be():
    def shift(**switches):
        fusion, codes, present = fused(blobs([100] * 4, views=3)[0], **switches)
        alone = fusion.embed(codes, present & [True, False, False])
        return np.linalg.norm(alone - fusion.embed(codes, present), axis=1).mean()

    assert shift() < 0.6 * shift(imputation=False)
