import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from viewkeel.adapters.files import disk
from viewkeel.adapters.files.reading import read_dataset
from viewkeel.errors import InputError

A = np.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_array_but_ids_and_labels_is_a_view(read, tmp_path, save):
    views = {"a": A, "y": np.asfortranarray(A, ">i2"), "c": A.reshape(4, 1, 3), "d": A[:, 0] / 2}
    save(tmp_path / "t.npz", ids=list("wxyz"), labels=[[5], [6], [5], [7]], **views)
    found = read(tmp_path / "t.npz")
    assert (found.ids, found.truth) == (list("wxyz"), [0, 1, 0, 2])
    assert found.views == {name: view.reshape(4, -1).tolist() for name, view in views.items()}


def test_npy_files_are_views_or_named_for_their_role(read, tmp_path):
    np.save(tmp_path / "a.npy", A.T)
    np.save(tmp_path / "labels.npy", np.eye(2)[[1, 0, 0, 1]].T)
    found = read(tmp_path / "a.npy", tmp_path / "labels.npy", items_in="columns")
    assert (found.ids, found.truth, found.views) == ([0, 1, 2, 3], [0, 1, 1, 0], {"a": A.tolist()})


def test_a_scipy_sparse_file_stays_sparse_and_an_absent_item_is_an_empty_row(read, tmp_path):
    sparse.save_npz(tmp_path / "a.npz", sparse.csc_array(A))
    view = read(tmp_path / "a.npz").dataset.views["a"].rearranged(np.array([2, -1, 0]))
    assert view.take("a", np.arange(3)).toarray().tolist() == [[6, 7, 8], [0, 0, 0], [0, 1, 2]]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": A, "ids": np.array(list("wxyz"), object)}, "'ids' holds pickled Python objects"),
        ({"a": A, "b": A[:3]}, "'a' has 4, 'b' has 3"),
        ({"a": np.where(A == 7, np.inf, A)}, r"t\.npz, row 3: view 'a' holds an infinity"),
        ({"a": np.zeros((1, 70_000))}, "over the limit"),
        ({"a": A, "ids": [1, 2, 2, 3]}, "row 3: the id 2 is repeated"),
        ({"labels": [1, 2]}, "no numbers to cluster"),
        ({"a": A[:0]}, r"t\.npz has no"),
    ],
)
def test_a_fault_is_named(read, tmp_path, arrays, message):
    np.savez(tmp_path / "t.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.npz")


def test_damage_is_noticed(read, tmp_path):
    np.savez(npz := tmp_path / "t.npz", a=np.zeros((9000, 2)))
    data = bytearray(npz.read_bytes())
    data[100_000] = 1
    npz.write_bytes(data)
    np.save(npy := tmp_path / "t.npy", A)
    npy.write_bytes(npy.read_bytes()[:-1])
    for path in (npz, npy):
        with pytest.raises(InputError, match="damaged"):
            read(path)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_rows_come_in_any_order_without_loading_the_file(tmp_path, monkeypatch, save):
    monkeypatch.setattr(disk, "WINDOW_BYTES", 2**20)
    data = np.repeat(np.arange(4000.0)[:, None], 1000, axis=1)
    save(tmp_path / "t.npz", a=data)
    items = np.random.default_rng(0).permutation(4000)[:50]
    tracemalloc.start()
    rows = read_dataset([tmp_path / "t.npz"]).views["a"].take("a", items)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(rows, data[items])
    assert peak < data.nbytes / 4


@pytest.mark.parametrize(
    "truth", [{"y_train": [1, 0, 0, 1]}, {"Y": np.eye(2)[[1, 0, 0, 1]]}], ids=["vector", "one-hot"]
)
def test_ids_and_labels_under_other_names_are_no_views(read, tmp_path, truth):
    np.savez(tmp_path / "t.npz", a=A, user_ids=[4, 9, 4, 2], **truth)
    found = read(tmp_path / "t.npz")
    assert (list(found.views), found.truth) == (["a"], [0, 1, 1, 0])


def test_ids_may_be_any_bytes(read, tmp_path):
    np.savez(tmp_path / "t.npz", a=A[:2], ids=[b"x", b"\xff"])
    assert read(tmp_path / "t.npz").ids == ["x", r"\xff"]
