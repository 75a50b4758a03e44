"""The client halves float64 data, unless that would flatten a column."""

import numpy as np
import pytest
from scipy import sparse

from viewkeel.model.matrices import dense_form
from viewkeel.wire.cutting import batch_messages
from viewkeel.wire.decoding import decode
from viewkeel.wire.rows import stack

EMBEDDINGS = np.random.default_rng(0).normal(size=(400, 768))


def test_ordinary_float64_is_sent_as_float32():
    sent = sum(map(len, batch_messages({"a": EMBEDDINGS}, range(400))))
    assert sent < 0.51 * EMBEDDINGS.nbytes


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", [1, 400])
def test_a_far_column_arrives_whole_in_messages_that_fit(rows, form):
    data = EMBEDDINGS[:rows] + 1e9 * np.eye(1, 768)
    values = list(batch_messages({"a": form(data)}, range(rows)))
    assert max(map(len, values)) < 950_000
    arrived = stack(list(decode(values, "msgpack", range(len(values))))).views["a"]
    np.testing.assert_array_equal(dense_form(arrived), data)
