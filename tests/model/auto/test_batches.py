import numpy as np
import pytest
from scipy import sparse

from tests.support.blobs import blobs
from viewkeel import limits
from viewkeel.errors import InputError
from viewkeel.model import parameters as tuned
from viewkeel.model.auto.batches import AutoBatches
from viewkeel.model.memory import exemplars
from viewkeel.model.spec import ModelSpec
from viewkeel.scoring import accuracy
from viewkeel.state.packing import pack

VIEWS, TRUTH = blobs(12_000, widths=(12, 30, 3), clusters=10, noise=0.6)


def new(clusters=10):
    return AutoBatches(spec=ModelSpec(clusters=clusters))


def feed(model, start, stop, size=None, views=VIEWS):
    """The updates. An item's id is its row number."""
    updates = []
    for first in range(start, stop, size or stop):
        rows = list(range(first, min(first + (size or stop), stop)))
        named = {str(place): view[rows] for place, view in enumerate(views) if view is not None}
        updates.append(model.update(named, rows))
    return updates


def labels_of(updates):
    return np.concatenate([update.labelling.labels for update in updates])


def test_no_id_is_fixed_before_the_minimum_rows():
    model = new()
    assert (labels_of(feed(model, 0, model.minimum_rows - 1, 4)) == -1).all()
    assert (model.is_warm, model.summaries(), len(model.view_widths)) == (False, [], 3)
    assert labels_of(feed(model, model.minimum_rows - 1, model.minimum_rows)) >= 0


def test_a_trickle_ends_as_accurate_as_batches():
    trickle = labels_of(feed(new(), 0, 700, 1))
    assert accuracy(TRUTH[200:700], trickle[200:]) > 0.97


def test_a_steady_stream_soon_comes_to_rest():
    model = new()
    updates = feed(model, 0, 9_000, 50)
    assert accuracy(TRUTH[:9_000], labels_of(updates)) > 0.98
    # Five rows a cluster cannot show them all, and what is put right then is announced.
    assert not any(update.events for update in updates[5:])
    assert len(updates[-1].figures.cluster_sizes) == 10

    before = [bytes(part) for part in pack(model)]
    assert not any(update.figures.solver for update in feed(model, 9_000, 12_000, 10))
    # Only the pool of poorly explained rows is written again.
    model.core.pool = []
    written = [part for part in map(bytes, pack(model)) if part not in before]
    assert sum(map(len, written)) < 32_000


def test_a_wide_stream_keeps_a_small_state():
    views, _ = blobs(7_000, widths=(1_200,))
    model = new(4)
    feed(model, 0, 7_000, 3_500, views)
    assert sum(map(len, pack(model))) < 1.2 * tuned.EXEMPLAR_BYTES


def test_wide_sparse_views_stay_sparse():
    rng = np.random.default_rng(0)
    words = (TRUTH[:900, None] * 40 + rng.integers(40, size=(900, 20))) * 50
    counts = sparse.csr_array(
        (np.ones(words.size, np.float32), words.ravel(), np.arange(901) * 20), (900, 20_000)
    )
    model = new()
    assert accuracy(TRUTH[:900], labels_of(feed(model, 0, 900, 300, [counts]))) > 0.97
    assert sum(map(len, pack(model))) < 1_000_000


@pytest.mark.parametrize("first", [0, 400])
def test_wild_rows_get_no_cluster_and_stay_out_of_the_memory(first):
    views, wild = [view[:1_200].copy() for view in VIEWS], np.arange(first, 1_200, 40)
    views[1][wild] = 1e6 * np.random.default_rng(0).normal(size=(len(wild), 30))
    model = new()
    labels = labels_of(feed(model, 0, 1_200, 200, views))
    assert (labels[wild] == -1).all()
    assert not set(wild.tolist()) & set(exemplars.ids_of(model.memory.exemplars))
    assert accuracy(np.delete(TRUTH[:1_200], wild), np.delete(labels, wild)) > 0.97


def test_a_row_outside_the_projection_is_an_outlier():
    rng, model = np.random.default_rng(0), new()
    view = VIEWS[1][:600] @ rng.normal(size=(30, 300)).astype(np.float32)
    feed(model, 0, 600, views=[view])
    off = view[:20] + 2 * view.std() * rng.normal(size=(20, 300)).astype(np.float32)
    assert (model.predict({"0": off}).labels == -1).all()


def test_each_view_answers_alone():
    model = new()
    feed(model, 0, 600)
    rows = np.arange(600, 800)
    answer = model.predict({"0": VIEWS[0][rows], "1": VIEWS[1][rows]}, by_view=True)
    assert np.mean(answer.by_view["1"] == answer.labels) > 0.97
    assert (answer.by_view["2"] == -1).all()


def test_summaries_name_typical_items():
    model = new()
    labels = labels_of(feed(model, 0, 900, 300))
    for summary in model.summaries():
        assert (summary.size, summary.age) == (np.count_nonzero(labels == summary.label), 3)
        assert list(labels[summary.typical_ids]) == [summary.label] * 5


def test_a_stream_whose_only_view_is_replaced_starts_new_ids():
    model = new()
    feed(model, 0, 600, views=VIEWS[:1])
    updates = feed(model, 600, 4_600, 500, [None, VIEWS[1]])
    assert list(model.view_widths) == ["1"]
    assert (updates[0].labelling.labels == -1).all()
    assert set(updates[-1].labelling.labels) - {-1} == set(range(10, 20))
    assert [summary.dormant for summary in model.summaries()] == [True] * 10 + [False] * 10


def test_too_many_views_are_refused():
    model = new()
    with pytest.raises(InputError, match="views"):
        feed(model, 0, 5, views=[VIEWS[2]] * (limits.VIEWS + 1))
    assert pack(model) == pack(new())


def test_a_sparse_batch_does_not_turn_later_gaps_into_zeros():
    view, model = VIEWS[1][:1_200] + 100, new()
    feed(model, 0, 20, views=[sparse.csr_array(view)])
    view[np.random.default_rng(0).random(view.shape) < 0.1] = np.nan
    labels = labels_of(feed(model, 20, 1_200, 200, [view]))
    assert accuracy(TRUTH[20:1_200], labels) > 0.97


def test_rows_of_zeros_in_a_narrow_view_are_remembered():
    kinds = np.zeros((4, 30), np.float32)
    kinds[1, :2] = kinds[2, 5:7] = kinds[3, 9:11] = 1
    model = new(4)
    first = labels_of(feed(model, 0, 200, views=[np.tile(kinds, (50, 1))]))[:4]
    feed(model, 0, 600, 200, [np.tile(kinds[1:], (200, 1))])
    np.testing.assert_array_equal(model.predict({"0": kinds}).labels, first)


@pytest.mark.parametrize("clusters", [11, "auto"])
def test_a_stream_that_opens_with_one_row_repeated_learns_later(clusters):
    model = new(clusters)
    feed(model, 0, 7_000, views=[np.ones((7_000, 30), np.float32)])
    labels = labels_of(feed(model, 0, 1_600, 200, VIEWS[1:2]))
    assert accuracy(TRUTH[1_000:1_600], labels[1_000:]) > 0.8


@pytest.mark.parametrize("limit", [9, 10])
def test_births_end_at_the_limit_on_clusters(monkeypatch, limit):
    monkeypatch.setattr(limits, "CLUSTERS", limit)
    model = new("auto")
    # Enough rows to settle the count, so that only a birth can raise it.
    feed(model, 0, 3_000, views=[view[TRUTH < 9] for view in VIEWS])
    feed(model, 4_000, 5_000, 500)
    assert len(model.summaries()) == limit


@pytest.mark.xfail(strict=True, reason="The axes miss such a class, so it is born only at a refit")
def test_a_new_class_is_seen_in_views_whose_noise_outweighs_it():
    views, truth = blobs(3_500, widths=(768, 384), clusters=8, noise=2.5)
    rows = np.flatnonzero((truth < 7) | (np.arange(len(truth)) >= 3_000))
    views, truth, model = [view[rows] for view in views], truth[rows], new("auto")
    feed(model, 0, len(rows) - 500, views=views)
    (update,) = feed(model, len(rows) - 500, len(rows), views=views)
    assert [event.kind for event in update.events] == ["birth"]
    assert accuracy(truth[-500:], update.labelling.labels) > 0.99


def test_plain_clusters_need_only_two_solves():
    updates = feed(new(), 0, 12_000, 2_000)
    assert [bool(update.figures.solver) for update in updates] == [True] * 2 + [False] * 4


@pytest.mark.parametrize("seed", range(3))
def test_a_view_that_drifts_is_not_forgotten_as_a_broken_one(seed):
    views, truth = blobs(9_600, widths=(16, 8), clusters=5, noise=0.33, seed=seed)
    rng, model = np.random.default_rng(seed), new(5)
    progress = np.maximum(np.arange(9_600, dtype=np.float32) - 6_000, 0)[:, None] / 6_000
    views = [v + progress * rng.standard_normal((5, v.shape[1]), np.float32)[truth] for v in views]
    labels = labels_of(feed(model, 0, 9_600, 300, views))
    assert not any(np.isnan(view).any() for view in model.memory.exemplars.views.values())
    assert accuracy(truth, labels) > 0.99


def test_a_stream_of_repeated_rows_comes_to_rest():
    kinds = np.random.default_rng(0).integers(10, size=25_000)
    views = [np.eye(5, dtype=np.float32)[kinds // 2], np.eye(10, dtype=np.float32)[kinds]]
    updates = feed(new(5), 0, 25_000, 1_000, views)
    assert not any(update.figures.solver for update in updates[10:])


@pytest.mark.parametrize("seed", range(4))
def test_a_class_of_a_dozen_rows_is_not_screened_out(seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(4), [1_828, 100, 60, 12]))
    views = [2 * rng.normal(size=(4, 16))[truth] + rng.normal(size=(2_000, 16)) for _ in range(2)]
    labels = labels_of(feed(new(4), 0, 2_000, views=np.float32(views)))
    assert accuracy(truth, labels) > 0.98
