import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from viewkeel.adapters.files.tables import json_lines
from viewkeel.errors import InputError

RECORDS = [
    {"id": "2024-01-01", "label": 4, "note": "NaN", "views": {"a": [1, 2]}, "b_0": 1, "b_1": 2.5},
    {"id": "2024-01-02", "label": None, "note": "hi", "views": {"a": None}, "b_0": 3, "b_1": None},
    {"id": "2024-01-03", "label": 5, "note": "ho", "views": {"a": [5.5, 6]}, "b_0": 5, "b_1": 6},
]


@pytest.fixture(params=["jsonl", "parquet"])
def save(request, tmp_path):
    def write(records):
        path = tmp_path / f"t.{request.param}"
        if request.param == "jsonl":
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        else:
            pq.write_table(pa.Table.from_pylist(records), path, row_group_size=2)
        return path

    return write


def test_list_columns_and_prefixes_are_views(read, save):
    found = read(save(RECORDS))
    assert (found.ids, found.truth) == ([record["id"] for record in RECORDS], [0, -1, 1])
    assert found.views == {
        "views.a": [[1, 2], [None, None], [5.5, 6]],
        "b": [[1, 2.5], [3, None], [5, 6]],
    }
    assert "left out 'note' (text)" in found.line


def test_a_list_of_another_length_is_placed(read, save):
    with pytest.raises(InputError, match=r"(row|line) 3: 'a' has 1 values, but had 2 before"):
        read(save([{"a": [1, 2]}, {"a": [3, 4]}, {"a": [5]}]))


def test_text_that_is_asked_for_as_a_view_is_placed(read, save):
    with pytest.raises(InputError, match=r"(row|line) 2: 'note' holds 'hi', which is not a number"):
        read(save(RECORDS), views=["note"])


def test_a_key_may_first_appear_in_a_later_block(read, file, monkeypatch):
    monkeypatch.setattr(json_lines, "BLOCK_CHARACTERS", 8)
    found = read(file("t.jsonl", '\ufeff{"a": [1, NaN]}\r\n\r\n{"b": [2], "a": [3, 4]}'))
    assert found.views == {"a": [[1, None], [3, 4]], "b": [[None], [2]]}


@pytest.mark.parametrize("line", ['{"a": [1,', '{"a": "x"}', "[1]"])
def test_a_bad_json_line_is_placed(read, file, line):
    with pytest.raises(InputError, match=r"t\.jsonl, line 3: each line must be a JSON object"):
        read(file("t.jsonl", f'{{"a": [1]}}\n\n{line}\n{{"a": [2]}}\n'))


@pytest.mark.parametrize("suffix", ["parquet", "npz", "npy", "mat", "jsonl", "xlsx"])
def test_a_file_of_another_kind_is_refused(read, file, suffix):
    with pytest.raises(InputError, match=rf"t\.{suffix}"):
        read(file(f"t.{suffix}", "id,a\n1,2\n"))


def test_an_id_that_json_would_round_is_refused(read, file):
    with pytest.raises(InputError, match="'id' has numbers too long to be exact"):
        read(file("t.jsonl", json.dumps({"id": 2**63 + 1, "a": [1, 2]})))
