import h5py
import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from viewkeel.errors import InputError

A, B = np.arange(1.0, 13).reshape(4, 3), np.arange(1.0, 17).reshape(4, 4)
CLASSES = np.array([[2.0], [1], [1], [2]])


def cell(*elements):
    array = np.empty((1, len(elements)), object)
    for at, element in enumerate(elements):
        array[0, at] = element
    return array


LAYOUTS = {
    "cell": {"X": cell(A, B), "Y": CLASSES},
    "items in columns": {"data": cell(A.T, B.T), "truth": CLASSES.T},
    "sparse": {
        "data": cell(sparse.csc_array(A.T), sparse.csc_array(B.T)),
        "truelabel": cell(CLASSES, CLASSES),
    },
    "variables": {"gnd": CLASSES, "left": A, "right": B, "k": 2, "names": cell("one", "two")},
    "struct": {"set": {"X": cell(A, B), "gt": CLASSES}},
    "one-hot": {"X": cell(A, B), "Y": np.eye(2)[[1, 0, 0, 1]]},
    "signs": {"X": cell(A, B), "Y": 2 * np.eye(2)[[1, 0, 0, 1]] - 1},
    "sparse labels": {"X": cell(A, B), "Y": sparse.csc_array(CLASSES)},
    "tags": {"X": cell(A, B), "Y": CLASSES, "gnd": np.ones((4, 2))},
}


@pytest.mark.parametrize("variables", LAYOUTS.values(), ids=LAYOUTS)
def test_the_usual_layouts_need_no_flags(read, tmp_path, variables):
    savemat(tmp_path / "t.mat", variables)
    found = read(tmp_path / "t.mat")
    assert (list(found.views.values()), found.truth) == ([A.tolist(), B.tolist()], [0, 1, 1, 0])


def test_version_7_3(read, tmp_path):
    with h5py.File(tmp_path / "t.mat", "w", userblock_size=512) as file:
        for name, array in {"V10": B, "V2": A, "Y": CLASSES}.items():
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "t.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    found = read(tmp_path / "t.mat")
    assert list(found.views.items()) == [("V2", A.tolist()), ("V10", B.tolist())]
    assert found.truth == [0, 1, 1, 0]


def test_a_mask_marks_missing_views(read, tmp_path):
    savemat(tmp_path / "t.mat", {"V1": A, "V2": B, "ind": [[1, 1], [0, 1], [1, 0], [1, 1]]})
    found = read(tmp_path / "t.mat")
    assert [[row[0] for row in view] for view in found.views.values()] == [
        [1, None, 7, 10],
        [1, 5, None, 13],
    ]


def test_a_flag_turns_a_matrix_that_could_be_read_either_way(read, tmp_path):
    savemat(tmp_path / "t.mat", {"X": A})
    assert "items in rows" in read(tmp_path / "t.mat").line
    assert read(tmp_path / "t.mat", items_in="columns").views == {"X": A.T.tolist()}


def test_a_matrix_of_other_items_is_refused_until_ignored(read, tmp_path):
    savemat(tmp_path / "t.mat", {"X": A, "Y": CLASSES, "W": np.ones((2, 5))})
    with pytest.raises(InputError, match="'W' has 2; see --ignore"):
        read(tmp_path / "t.mat")
    assert list(read(tmp_path / "t.mat", ignore=["W"]).views) == ["X"]


def test_damage_that_would_crash_scipy_is_an_error(read, tmp_path):
    savemat(path := tmp_path / "t.mat", {"X": A})
    data = bytearray(path.read_bytes())
    # The type code of the matrix's values.
    data[data.index(A.tobytes("F")) - 8] = 247
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read(path)
