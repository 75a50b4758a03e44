import msgspec
import pytest

from viewkeel.wire.outputs import DeadLetter, Labels, Origin, encode_output


@pytest.mark.parametrize("form", ["msgpack", "json"])
@pytest.mark.parametrize(("rows", "id_length"), [(60_000, 6), (5_000, 500)])
def test_labels_are_cut_by_rows_to_fit(form, rows, id_length):
    ids, labels = [f"{n:0{id_length}}" for n in range(rows)], list(range(rows))
    whole = Labels(
        stream="s",
        lineage="l",
        step=1,
        ids=ids,
        labels=labels,
        confidence=[0.5] * rows,
        total_rows=rows,
        by_view={"a": labels},
    )
    values = list(encode_output(whole, form))
    assert max(map(len, values)) < 1_000_000
    parts = [getattr(msgspec, form).decode(value, type=Labels) for value in values]
    assert [item for part in parts for item in part.ids] == ids
    for part in parts:
        assert part.labels == part.by_view["a"] == list(map(int, part.ids))
        assert part.first_row == part.labels[0]


def test_a_dead_letter_drops_a_value_that_does_not_fit():
    letter = DeadLetter(
        stream="s", reason="shape", detail="", origin=Origin("t", 0, 7), ids=[1], value=bytes(10**6)
    )
    (value,) = encode_output(letter, "msgpack")
    expected = msgspec.structs.replace(letter, value=None)
    assert msgspec.msgpack.decode(value, type=DeadLetter) == expected
