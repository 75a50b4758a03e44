import numpy as np
import pytest

from viewkeel.errors import InputError


def test_files_are_joined_by_id_whatever_their_order_or_format(read, file, tmp_path):
    np.savez(tmp_path / "b.npz", ids=[3, 4, 1], b=[[30, 31], [40, 41], [10, 11]])
    found = read(
        file("classes.csv", "id,label\n9,x\n2,y\n1,x\n"),
        file("a.csv", "id,p_0,p_1,q_0,q_1\n1,1,1,1,1\n2,2,2,2,2\n3,3,3,3,3\n"),
        tmp_path / "b.npz",
    )
    assert (found.ids, found.truth) == ([1, 2, 3, 4], [0, 1, -1, -1])
    assert [row[0] for row in found.views["a"]] == [1, 2, 3, None]
    assert found.views["b"] == [[10, 11], [None, None], [30, 31], [40, 41]]
    assert "joined by id" in found.line


def test_without_ids_an_empty_row_keeps_its_place(read, file):
    found = read(
        file("a.csv", "p,q\n1.5,1.5\n,\n3.5,3.5\n"),
        file("b.csv", "p,q\n,\n2.5,2.5\n3.5,3.5\n"),
        file("labels.csv", "7\n8\n7\n"),
    )
    assert [row[0] for row in found.views["a"]] == [1.5, None, 3.5]
    assert [row[0] for row in found.views["b"]] == [None, 2.5, 3.5]
    assert found.truth == [0, 1, 0]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["id,p\nx,1.5\n", "id,p\ny,1.5\n"], "shares no id"),
        (["p\n1.5\n", "p\n1.5\n2.5\n"], "0.csv has 1, .*1.csv has 2"),
        (["id,p\nx,1.5\ny,2", "id,p\ny,1.5\nx,2", "p\n1.5\n2"], "2.csv has no ids"),
    ],
)
def test_files_that_cannot_be_matched_are_refused(read, file, texts, message):
    with pytest.raises(InputError, match=message):
        read(*(file(f"{number}.csv", text) for number, text in enumerate(texts)))


@pytest.mark.parametrize(
    ("spelt", "ids"),
    [
        ("7 -8", [7, -8]),
        ("7.0 10.0", [7, 10]),
        ("7.00e+00 1.20e+01", [7, 12]),
        ("007 7", ["007", "7"]),
        ("1e3 2", ["1e3", "2"]),
        ("1.0.0 2.0.0", ["1.0.0", "2.0.0"]),
    ],
)
def test_ids_are_integers_only_where_nothing_is_lost(read, file, spelt, ids):
    text = "id,p\n" + "".join(f"{id_},0.5\n" for id_ in spelt.split())
    assert read(file("t.csv", text)).ids == ids


@pytest.mark.parametrize(
    "texts",
    [
        ("p,name\n1.5,x\n2.5,y\n", "q,name\n2.5,y\n1.5,x\n"),
        (",p,name\n0,1.5,x\n1,2.5,y\n", ",q,name\n0,2.5,y\n1,1.5,x\n"),
        (",sample,p\n0,x,1.5\n1,y,2.5\n", ",sample,q\n0,y,2.5\n1,x,1.5\n"),
        ("patient,p\n71,1.5\n38,2.5\n", "patient,q\n38,2.5\n71,1.5\n"),
        (",p,client\n0,1.5,71\n1,2.5,38\n", ",q,client\n0,2.5,38\n1,1.5,71\n"),
        ("71,1.5\n38,2.5\n", "38,2.5\n71,1.5\n"),
    ],
)
def test_a_key_that_the_tables_share_joins_them_whatever_its_name(read, file, texts):
    found = read(file("a.csv", texts[0]), file("b.csv", texts[1]))
    assert found.views == {"a": [[1.5], [2.5]], "b": [[1.5], [2.5]]}


def test_a_class_is_the_same_however_each_file_spells_it(read, file):
    found = read(
        file("a.csv", "id,label,p\nx,1.0,0.5\ny,NA,0.5\n"),
        file("b.csv", "id,label,p\nz,1,0.5\ny,,1\n"),
    )
    assert found.truth == [0, -1, 0]


def test_a_file_named_for_labels_is_ground_truth_whatever_its_column(read, file):
    found = read(file("a.csv", "id,p\nx,1.5\ny,2.5\n"), file("labels.csv", "id,digit\ny,4\nx,7\n"))
    assert (list(found.views), found.truth) == (["a"], [1, 0])


def test_ids_stay_text_where_the_format_says_that_they_are(read, file, tmp_path):
    np.savez(npz := tmp_path / "a.npz", ids=["7", "8"], a=[[1, 2], [3, 4]])
    lines = file("b.jsonl", '{"id": "7", "b": [1, 2]}\n{"id": "8", "b": [3, 4]}')
    assert read(npz).ids == read(lines).ids == ["7", "8"]
    assert read(npz, file("c.csv", "id,p\n8,0.5\n7,1.5\n")).views["c"] == [[1.5], [0.5]]
