"""No reader rounds away the detail of a column that lies far from zero."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import io, sparse

from tests.support.far import far_view
from viewkeel.adapters.files import disk
from viewkeel.adapters.files.disk import DiskArray

DATA = far_view(range(50))
RECORDS = [{"a": row} for row in DATA.tolist()]
WRITERS = {
    "a.csv": lambda path: np.savetxt(path, DATA, delimiter=","),
    "a.jsonl": lambda path: path.write_text("\n".join(map(json.dumps, RECORDS))),
    "a.parquet": lambda path: pq.write_table(pa.Table.from_pylist(RECORDS), path),
    "a.npy": lambda path: np.save(path, DATA),
    "a.npz": lambda path: sparse.save_npz(path, sparse.csr_array(DATA)),
    "a.mat": lambda path: io.savemat(path, {"a": DATA}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_keeps_it(read, tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert read(tmp_path / name).views == {"a": DATA.tolist()}


def test_it_is_kept_where_some_items_lack_the_view(read, file):
    path = file("t.jsonl", '{"a": [1000000001.5, 1], "b": [1, 2]}\n{"b": [3, 4]}\n')
    assert read(path).views["a"] == [[1000000001.5, 1], [None, None]]


def test_a_later_block_widens_those_already_on_disk(monkeypatch):
    monkeypatch.setattr(disk, "WINDOW_BYTES", 56)
    ordinary = np.arange(60, dtype=np.float32).reshape(20, 3)
    blocks, array = [ordinary, DATA, -ordinary], DiskArray.temporary()
    for block in blocks:
        array.append(block)
    np.testing.assert_array_equal(array[np.arange(90)], np.vstack(blocks), strict=True)
