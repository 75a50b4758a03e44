import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

from viewkeel.errors import StateError
from viewkeel.model.catalogue import AnyModel
from viewkeel.state.packing import pack, unpack
from viewkeel.state.schema import conform

NUMERIC = arrays.floating_dtypes() | arrays.integer_dtypes() | arrays.boolean_dtypes()


@given(
    arrays.arrays(NUMERIC, arrays.array_shapes(min_dims=0, min_side=0)), st.sampled_from([0, 999])
)
def test_arrays_come_back_as_they_were(array, inline_bytes):
    for original in (array, array.T):
        copy = unpack(pack(original, inline_bytes))
        np.testing.assert_array_equal(copy, original, strict=True)
        assert copy.flags.writeable
        assert copy.flags.fnc == original.flags.fnc


def test_sparse_matrices_come_back():
    matrix = sparse.random_array((300, 500), density=0.1, format="csr", rng=0)
    assert (unpack(pack([matrix]))[0] != matrix).nnz == 0


def test_arrays_are_freed_without_the_collector():
    array = np.ones(10_000)
    gc.disable()
    try:
        parts = [bytearray(part) for part in pack([array, sparse.csr_array(array[None])])]
        both = [weakref.ref(array), weakref.ref(unpack(parts)[0])]
        del array, parts
        assert [reference() is None for reference in both] == [True, True]
    finally:
        gc.enable()


def test_arrays_of_objects_are_not_stored():
    with pytest.raises(TypeError, match="cannot store"):
        pack(np.array([object()]))


@given(st.lists(st.binary(), max_size=3))
def test_any_bytes_that_are_no_model_give_a_state_error(parts):
    with pytest.raises(StateError):
        conform(unpack(parts), AnyModel)
