"""A row means the same whatever it is stacked with, and whichever form it is kept in."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from viewkeel import limits
from viewkeel.model.catalogue import MODELS, create_model
from viewkeel.model.inputs import as_matrix
from viewkeel.model.matrices import dense_form, present_rows, sparse_form, stack_rows
from viewkeel.model.memory import exemplars
from viewkeel.model.spec import ModelSpec

NAN = np.nan
assert_same = np.testing.assert_array_equal


def dense_rows(width):
    """A missing cell, plain zeros, and an absent view."""
    rows = np.zeros((3, width), np.float32)
    rows[0, :2], rows[2] = (NAN, 2), NAN
    return rows


def sparse_rows(width):
    """A value, and an absent view."""
    return sparse.csr_array(([np.float32(7)], [1], [0, 1, 1]), (2, width))


@pytest.mark.parametrize(("width", "form"), [(3, np.ndarray), (500, sparse.csr_array)])
def test_mixed_blocks_keep_their_missing_cells_zeros_and_absences(width, form):
    stacked = stack_rows([dense_rows(width), 1, sparse_rows(width)])
    assert isinstance(stacked, form)
    assert present_rows(stacked).tolist() == [True, True, False, False, True, False]
    assert_same(dense_form(stacked)[:3], dense_rows(width), strict=True)
    assert_same(dense_form(stacked)[4], 7 * np.eye(width)[1])


@pytest.mark.parametrize("width", [3, 500])
def test_float64_survives_beside_float32(width):
    far = np.eye(1, width) * (1e9 + 1)
    assert dense_form(stack_rows([sparse_rows(width), far, 2]))[2, 0] == 1e9 + 1


def test_one_dense_row_does_not_make_a_wide_view_dense():
    width = limits.DENSE_COLUMNS
    blocks = [sparse.eye_array(2_000, width, dtype=np.float32).tocsr(), dense_rows(width), 2_000]
    tracemalloc.start()
    stack_rows(blocks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 2**20


def exemplars_of(data):
    rows = np.arange(data.shape[0])
    return exemplars.exemplars_of({"a": data}, rows.tolist(), rows, rows, rows)


def test_the_memory_keeps_a_rows_meaning():
    counts = np.vstack([dense_rows(100)[:2], np.eye(40, 100) + np.eye(40, 100, 1)], dtype="f4")
    sample = exemplars_of(counts)
    joined = exemplars.join([sample, exemplars_of(sparse_rows(100))])
    for kept in (exemplars.compacted(sample).views["a"], joined.views["a"]):
        assert sparse.issparse(kept)
        assert_same(dense_form(kept)[: len(counts)], counts)


@pytest.mark.parametrize("neighbour", [1, NAN])
def test_a_stored_zero_marks_a_view_as_present_whatever_the_next_row_holds(neighbour):
    data = sparse.csr_array(([0.0, neighbour], [0, 0], [0, 1, 2]), (2, 3))
    assert present_rows(as_matrix("a", data))[0]


@pytest.mark.parametrize("share_filled", [0.05, 1])
@pytest.mark.parametrize(("mode", "method"), MODELS)
def test_every_model_reads_both_forms_alike(mode, method, share_filled):
    rng = np.random.default_rng(0)
    classes = np.repeat(np.eye(3), 20, axis=1)[rng.integers(3, size=300)]
    data = (1 + 3 * classes) * (rng.random(classes.shape) < share_filled * (0.2 + 2 * classes))
    data = data.astype(np.float32)
    data[rng.random(data.shape) < 0.01] = NAN
    data[::50], data[1::50] = 0, NAN

    def learned(view):
        views = ({"a": view},) if mode == "batches" else ("a", view)
        return create_model(mode, ModelSpec(3, method)).update(*views, list(range(300))).labelling

    dense, stored = learned(data), learned(sparse_form(data))
    assert_same(stored.labels, dense.labels)
    np.testing.assert_allclose(stored.confidence, dense.confidence, atol=0.01)
