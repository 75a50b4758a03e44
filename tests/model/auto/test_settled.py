"""A stream that has settled, and is only labelled and watched."""

from copy import deepcopy

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_moons

from tests.support.blobs import blobs
from viewkeel import BatchClusterer
from viewkeel.errors import InputError
from viewkeel.scoring import accuracy

ALL_VIEWS, ALL_TRUTH = blobs(30_000, widths=(100, 60, 5), clusters=7, noise=1.0)
for _view in ALL_VIEWS:
    _view[:, 0] = 3
VIEWS, TRUTH = [view[ALL_TRUTH < 6] for view in ALL_VIEWS], ALL_TRUTH[ALL_TRUTH < 6]


def batch(number, views=VIEWS):
    return [view[2_000 * number : 2_000 * (number + 1)].copy() for view in views]


def rested(clusters, views):
    model = BatchClusterer(clusters)
    for number in range(5):
        model.partial_fit_predict(batch(number, views))
    return model


@pytest.fixture(scope="module")
def original():
    return rested("auto", VIEWS)


@pytest.fixture
def model(original):
    return deepcopy(original)


def test_a_batch_needs_no_refit_and_is_labelled_as_a_question_would_be(model):
    asked = model.explain(batch(5))
    np.testing.assert_array_equal(model.partial_fit_predict(batch(5)), asked.labels)
    np.testing.assert_array_equal(model.confidence_, asked.confidence)
    assert not model.figures_.solver


def test_a_label_does_not_depend_on_the_other_rows_or_on_the_call(model):
    noise = np.random.default_rng(0)
    views = [
        (a + b) / 2 + noise.normal(size=a.shape) for a, b in zip(batch(5), batch(6), strict=True)
    ]
    together = model.explain(views)
    alone = [model.predict([view[[row]] for view in views])[0] for row in range(100)]
    assert alone == together.labels[:100].tolist()
    assert together.by_view["view0"].shape == (2_000,)
    np.testing.assert_array_equal(
        model.predict(list(map(sparse.csr_array, views))), together.labels
    )


def test_outliers_get_no_cluster_and_rows_with_gaps_do(model):
    views = batch(5)
    views[0][:50] += 4 * np.random.default_rng(0).normal(size=(50, 100))
    views[1][50:100] = views[0][100:150, 7] = np.nan
    for view in views:
        view[150] = np.nan
    labels = model.predict(views)
    assert (labels[:50] == -1).all()
    np.testing.assert_array_equal(labels[50:151], [*model.predict(batch(5))[50:150], -1])
    assert accuracy(TRUTH[10_000:12_000], model.predict(batch(5)[:2])) > 0.99


@pytest.mark.parametrize("value", [np.inf, 1e31])
@pytest.mark.parametrize("column", [0, 1], ids=["constant", "varying"])
@pytest.mark.parametrize("names", [("view0", "view1", "view2"), ("view0",), ("new", "view1")])
def test_a_value_past_the_limit_is_still_refused(model, value, column, names):
    views = dict(zip(names, batch(5), strict=False))
    views[names[0]][1_234, column] = value
    for call in (model.predict, model.partial_fit_predict):
        with pytest.raises(InputError, match=names[0]):
            call(views)
    assert model.n_steps_ == 5


def test_a_new_class_is_born_in_its_first_batch(model):
    labels = model.partial_fit_predict(batch(12, ALL_VIEWS))
    assert [event.kind for event in model.events_] == ["birth"]
    assert accuracy(ALL_TRUTH[24_000:26_000], labels) > 0.99


def test_curved_clusters_keep_their_shape():
    points, truth = make_moons(12_000, noise=0.06, random_state=0)
    labels = rested(2, [points]).partial_fit_predict(batch(5, [points]))
    assert accuracy(truth[10_000:], labels) > 0.995


def test_a_restored_model_goes_on_alike(model, tmp_path):
    model.save(tmp_path / "model")
    restored = BatchClusterer.load(tmp_path / "model")
    for each in (model, restored):
        each.partial_fit_predict(batch(5))
    np.testing.assert_array_equal(restored.confidence_, model.confidence_)


@pytest.mark.xfail(strict=True, reason="The score is a cosine, and catches only most of these")
def test_a_row_far_out_along_a_factor_that_all_clusters_share_is_an_outlier():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(10, 128)) * 0.4
    view = blobs(11_000, widths=(128,), clusters=5)[0][0] + rng.normal(size=(11_000, 10)) @ factors
    model, far = rested(5, [view]), view[10_000:] + 12 * factors[np.arange(1_000) % 10]
    assert np.mean(model.predict(far) == -1) > 0.98
