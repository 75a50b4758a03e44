import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from viewkeel import limits
from viewkeel.errors import InputError
from viewkeel.model.inputs import as_ids, as_matrix, check_views


def csr(data, indices, indptr, shape):
    """Built field by field, so that scipy's constructor has no say."""
    matrix = sparse.csr_array(shape, dtype=np.float32)
    matrix.data = np.array(data, np.float32)
    matrix.indices, matrix.indptr = np.array(indices, np.int32), np.array(indptr, np.int32)
    return matrix


@pytest.mark.parametrize(
    "data",
    [
        [[1, 0], [np.nan, 2]],
        [[True, False], [None, 2]],
        np.asfortranarray([[1, 0], [np.nan, 2]]),
        np.ma.masked_equal([[1, 0], [-9, 2]], -9),
    ],
)
def test_dense_data_becomes_float32_with_nan_for_missing_cells(data):
    matrix = as_matrix("a", data)
    assert matrix.flags.c_contiguous
    np.testing.assert_array_equal(matrix, np.float32([[1, 0], [np.nan, 2]]), strict=True)


@pytest.mark.parametrize("cell", [1.0, np.nan, 1e25])
def test_float32_data_is_checked_in_place(cell):
    data = np.ones((2_000, 500), np.float32)
    data[7, 7] = cell
    tracemalloc.start()
    matrix = as_matrix("a", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert matrix is data
    assert peak < data.nbytes / 20


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_data_becomes_csr_without_nan(kind):
    data = kind(np.float32([[1, 0], [np.nan, 2]]))
    matrix = as_matrix("a", data)
    assert isinstance(matrix, sparse.csr_array)
    assert matrix.data.tolist() == [1, 2]
    assert np.isnan(data.data).any()


def test_clean_csr_is_not_copied_and_duplicates_are_summed():
    data = csr([1, 2], [0, 1], [0, 2], (1, 2))
    assert np.shares_memory(as_matrix("a", data).data, data.data)
    assert as_matrix("a", csr([1, 2], [1, 1], [0, 2], (1, 2))).data.tolist() == [3]


@pytest.mark.parametrize(
    ("data", "reason", "cause"),
    [
        ([1, 2], "shape", "2-D"),
        (None, "shape", "2-D"),
        (np.ones((2, 2, 2)), "shape", "2-D"),
        ([[1, 2], [3]], "shape", "different lengths"),
        (np.ones((3, 0)), "shape", "no columns"),
        ([["1", "2"]], "invalid", "text"),
        (np.array([[1, "007"]], object), "invalid", "'007'"),
        ([[1, {}]], "invalid", "not a number"),
        ([[10**400]], "invalid", "not a number"),
        ([[1j]], "invalid", "complex"),
        ([[np.nan, -np.inf]], "not-finite", "infinity"),
        ([[1e300]], "not-finite", "too large"),
        ([[np.nan, -1e31]], "limit", "1e\\+31"),
        (np.ones((1, limits.DENSE_COLUMNS + 1)), "limit", "columns"),
        (sparse.csr_array((1, limits.SPARSE_COLUMNS + 1)), "limit", "columns"),
        (csr([np.inf], [0], [0, 1], (1, 2)), "not-finite", "infinity"),
        (csr([np.inf, -np.inf], [0, 0], [0, 2], (1, 2)), "not-finite", "infinity"),
        (csr([1], [2], [0, 1], (1, 2)), "shape", "malformed"),
        (csr([1], [-1], [0, 1], (1, 2)), "shape", "malformed"),
        (csr([1], [0], [0, 9], (1, 2)), "shape", "malformed"),
        (csr([], [], [0, 5, 0], (2, 2)), "shape", "malformed"),
    ],
)
def test_bad_data_is_refused_with_its_cause(data, reason, cause):
    with pytest.raises(InputError, match=cause) as caught:
        as_matrix("image", data)
    assert caught.value.reason == reason
    assert "'image'" in str(caught.value)


def test_views_may_be_new_or_absent():
    assert check_views({"a": np.ones((3, 2)), "new": np.ones((3, 9))}, {"a": 2, "gone": 4}) == 3


@pytest.mark.parametrize(
    ("views", "widths", "reason"),
    [
        ({}, {}, "invalid"),
        ({"a": np.ones((3, 2)), "b": np.ones((4, 2))}, {}, "shape"),
        ({"a": np.ones((3, 2))}, {"a": 5}, "shape"),
        ({"a": np.ones((3, 2))}, {str(view): 1 for view in range(limits.VIEWS)}, "limit"),
    ],
)
def test_views_that_do_not_fit_are_refused(views, widths, reason):
    with pytest.raises(InputError) as caught:
        check_views(views, widths)
    assert caught.value.reason == reason


@pytest.mark.parametrize(
    ("ids", "plain"),
    [
        (np.arange(2), [0, 1]),
        (range(2), [0, 1]),
        (np.array(["a", "b"]), ["a", "b"]),
        ((np.str_("7"), np.uint64(2**64 - 1)), ["7", 2**64 - 1]),
    ],
)
def test_ids_become_plain_values(ids, plain):
    assert [(type(item), item) for item in as_ids(ids, 2)] == [(type(p), p) for p in plain]


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ("ab", "sequence"),
        ({1, 2}, "sequence"),
        (np.int64(2), "sequence"),
        ([1], "1 ids for 2 rows"),
        ([1, 2.0], "not 2.0"),
        ([1, True], "not True"),
        (["a", None], "not None"),
        (["a", 2**64], "64 bits"),
        ([1, "x" * (limits.ID_LENGTH + 1)], "characters"),
    ],
)
def test_bad_ids_are_refused(ids, cause):
    with pytest.raises(InputError, match=cause):
        as_ids(ids, 2)
