import json

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from tests.support.topics import array, batch_message, view_message
from viewkeel import limits
from viewkeel.client import batch_messages, view_messages
from viewkeel.errors import InputError
from viewkeel.wire.decoding import Refusal, decode
from viewkeel.wire.rows import Rows, stack

DATA = np.arange(6, dtype=np.float32).reshape(2, 3)
BATCH = batch_message([1, "two"], {"a": DATA})
VIEW = view_message("a", 10, [1, 2], DATA)
SPARSE = msgpack.unpackb(next(batch_messages({"a": sparse.csr_array(DATA)}, [1, 2])))
LISTS = BATCH | {"views": {"a": DATA.tolist()}}

ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text()
    | st.binary(),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=8,
)


def decode_all(values, form="msgpack"):
    packed = [msgpack.packb(value) if isinstance(value, dict) else value for value in values]
    return list(decode(packed, form, range(len(packed))))


def assert_one_outcome_each(values, form="msgpack"):
    found = decode_all(values, form)
    offsets = [{f.offset} if isinstance(f, Refusal) else set(f.offsets) for f in found]
    assert sorted(offset for some in offsets for offset in some) == list(range(len(values)))


@given(st.lists(st.binary(), min_size=1, max_size=3), st.sampled_from(["msgpack", "json"]))
def test_any_bytes_give_rows_or_a_refusal(values, form):
    assert_one_outcome_each(values, form)


@settings(max_examples=400)
@given(st.sampled_from([BATCH, VIEW, SPARSE, LISTS]), st.data())
def test_a_damaged_message_gives_rows_or_a_refusal(message, data):
    value = bytearray(msgpack.packb(message))
    for _ in range(data.draw(st.integers(1, 3))):
        value[data.draw(st.integers(0, len(value) - 1))] = data.draw(st.integers(0, 255))
    assert_one_outcome_each([message, bytes(value), message])


@settings(max_examples=200)
@given(st.sampled_from(["dtype", "shape", "data", "indices", "indptr"]), ANYTHING)
def test_any_value_in_an_array_gives_rows_or_a_refusal(field, value):
    assert_one_outcome_each([SPARSE | {"views": {"a": SPARSE["views"]["a"] | {field: value}}}])


@pytest.mark.parametrize("dtype", ["float16", "float64", "uint8", "int64"])
def test_every_form_of_an_array_gives_the_same_rows(dtype):
    typed = {"dtype": dtype, "shape": [2, 3], "data": DATA.astype(dtype).tobytes()}
    for message in (BATCH | {"views": {"a": typed}}, LISTS, SPARSE):
        (rows,) = decode_all([message])
        np.testing.assert_array_equal(sparse.csr_array(rows.views["a"]).toarray(), DATA)


@pytest.mark.parametrize("message", [BATCH, LISTS])
def test_small_messages_come_out_as_one_block(message):
    (rows,) = decode_all([message] * 3)
    assert (rows.ids, rows.offsets.tolist()) == ([1, "two"] * 3, [0, 0, 1, 1, 2, 2])
    np.testing.assert_array_equal(rows.views["a"], np.tile(DATA, (3, 1)))


def test_two_wrong_messages_do_not_make_a_right_block():
    short, long = BATCH | {"ids": [1]}, BATCH | {"ids": [2, 3, 4]}
    assert [type(found) for found in decode_all([short, long, BATCH])] == [Refusal, Refusal, Rows]


@pytest.mark.parametrize(
    "message",
    [
        BATCH | {"ids": ["x" * (limits.ID_LENGTH + 1), 2]},
        BATCH | {"views": {str(n): array(DATA) for n in range(limits.VIEWS + 1)}},
        BATCH | {"views": {"a": array(DATA) | {"shape": [2, 10**12]}}},
        batch_message([1], {"a": np.zeros((1, limits.DENSE_COLUMNS + 1))}),
        VIEW | {"total_rows": limits.VIEW_ROWS + 1},
        b"\x82\xa4type\xa5batch\xa3ids\xdd\xff\xff\xff\xff",
        b"\x82\xa3ids" + b"\x91" * 1_000_000,
    ],
    ids=["id", "views", "shape", "columns", "view rows", "claimed length", "nesting"],
)
def test_input_past_a_limit_is_refused(message):
    (refusal,) = decode_all([message])
    assert refusal.error.reason == "limit"


def test_integer_ids_have_64_bits():
    fits, beyond = (json.dumps(LISTS | {"ids": [-1, n]}).encode() for n in (2**64 - 1, 2**64))
    rows, refusal = decode_all([fits, beyond], "json")
    assert (rows.ids, refusal.error.reason) == ([-1, 2**64 - 1], "limit")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_big_arrays_are_cut_into_messages_that_fit(form):
    data = np.random.default_rng(0).random((900, 700), np.float32)
    ids = [f"{n:0400}" for n in range(900)]
    for messages in (batch_messages({"a": form(data)}, ids), view_messages("a", form(data), ids)):
        values = list(messages)
        assert 800_000 < max(map(len, values)) < 950_000
        rows = stack(decode_all(values))
        assert rows.ids == ids
        np.testing.assert_array_equal(sparse.csr_array(rows.views["a"]).toarray(), data)


def test_a_row_too_large_for_a_message_is_named():
    with pytest.raises(InputError, match="id 'big'"):
        batch_messages({name: np.ones((1, 60_000)) for name in "abcd"}, ["big"])


def test_nan_in_json_is_a_missing_cell_and_stays_text_in_an_id():
    ids = ['say "NaN"', "NaN\\"]
    value = json.dumps(LISTS | {"ids": ids, "views": {"a": [[np.nan], [1]]}}).encode()
    (rows,) = decode_all([value], "json")
    assert (rows.ids, np.isnan(rows.views["a"]).tolist()) == (ids, [[True], [False]])
