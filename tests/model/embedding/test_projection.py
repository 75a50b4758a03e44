import numpy as np
import pytest
from scipy import sparse

from tests.model.samples import blobs, texts
from viewkeel.model import parameters as tuned
from viewkeel.model.embedding.projection import fit_projection, project


def fit(data):
    return fit_projection(data, np.random.default_rng(0))


def products(data):
    """The codes' inner products, which do not depend on the axes' signs."""
    codes = project(fit(data), data).values
    return codes @ codes.T


@pytest.fixture
def view():
    return blobs([60] * 4, columns=20)[0][0]


def test_codes_are_centred_and_of_unit_mean_energy(view):
    codes, present, _ = project(fit(view), view)
    assert present.all()
    assert codes.dtype == np.float32
    assert np.abs(codes.mean(axis=0)).max() < 1e-4
    assert (codes**2).sum(axis=1).mean() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("scale", [1e-25, 1e28])
def test_scale_does_not_matter(view, scale):
    np.testing.assert_allclose(products(view * np.float32(scale)), products(view), atol=1e-3)


def test_a_huge_offset_costs_no_precision(view):
    whole = np.rint(view)
    np.testing.assert_allclose(products(whole + np.float32(2e5)), products(whole), atol=0.01)


def test_constant_columns_change_nothing(view):
    padded = np.column_stack([view, np.full((len(view), 3), 7e9, np.float32)])
    np.testing.assert_allclose(products(padded), products(view), atol=1e-3)


@pytest.mark.parametrize("value", [0, 3, np.nan])
@pytest.mark.parametrize("shape", [(1, 1), (5, 4), (5, 200)])
def test_a_view_that_never_varies_has_zero_codes(value, shape):
    data = np.full(shape, value, np.float32)
    assert not project(fit(data), data)[0].any()


def test_a_nan_cell_counts_as_the_mean_and_a_nan_row_is_absent(view):
    projection = fit(view)
    gaps, filled = view[:2].copy(), view[:1].copy()
    gaps[0, 0], gaps[1], filled[0, 0] = np.nan, np.nan, view[:, 0].mean()
    codes, present, _ = project(projection, gaps)
    assert present.tolist() == [True, False]
    np.testing.assert_allclose(codes[0], project(projection, filled)[0][0], atol=1e-4)
    assert not codes[1].any()


def test_wild_rows_neither_bend_the_fit_nor_overflow(view):
    spoilt = view.copy()
    spoilt[:4] = 1e30 * np.random.default_rng(0).uniform(-1, 1, (4, 20))
    codes = project(fit(spoilt), spoilt)[0]
    np.testing.assert_allclose(np.linalg.norm(codes[:4], axis=1), tuned.LONGEST_CODE, rtol=1e-4)
    np.testing.assert_allclose(codes[4:] @ codes[4:].T, products(view)[4:, 4:], atol=0.2)


@pytest.mark.parametrize("data", [texts()[0], blobs([50] * 2)[0][0]], ids=["counts", "values"])
def test_dense_and_sparse_forms_agree(data):
    forms = [data, sparse.csr_array(data)]
    first, *others = [project(fit(fitted), encoded)[0] for fitted in forms for encoded in forms]
    for codes in others:
        np.testing.assert_allclose(codes, first, atol=1e-4)


def test_an_empty_row_of_counts_is_absent_in_either_form():
    counts = texts()[0]
    counts[0] = 0
    for data in (counts, sparse.csr_array(counts)):
        assert np.flatnonzero(~project(fit(data), data).present).tolist() == [0]


def test_a_short_text_has_a_shorter_code():
    counts = texts()[0]
    counts[0] = np.arange(counts.shape[1]) == 0
    lengths = np.linalg.norm(project(fit(counts), counts)[0], axis=1)
    assert lengths[0] < lengths[1:].min() / 2


def test_only_histograms_get_roots(view):
    histograms = np.random.default_rng(0).dirichlet(np.ones(20), 100).astype(np.float32)
    assert fit(histograms).roots
    assert not fit(np.abs(view)).roots


def test_a_residual_marks_rows_outside_the_axes():
    rng = np.random.default_rng(0)
    flat = (rng.standard_normal((300, 5)) @ rng.standard_normal((5, 200))).astype(np.float32)
    projection = fit(flat)
    assert project(projection, flat).residuals.max() < 1e-3
    assert np.median(project(projection, rng.permuted(flat, axis=0)).residuals) > 0.5


def test_the_axes_grow_with_the_rows_within_bounds():
    data = np.random.default_rng(0).normal(size=(2_000, 150)).astype(np.float32)
    few, some, many = (len(fit(data[:rows]).gains) for rows in (100, 600, 2_000))
    assert tuned.COUNT_AXES == few < some < many == tuned.VALUE_AXES
