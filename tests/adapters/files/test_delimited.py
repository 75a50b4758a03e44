import numpy as np
import pytest

from viewkeel.adapters.files.tables import delimited
from viewkeel.errors import InputError

CLEAN = "id,label,a_0,a_1,b_0,b_1\nx,cat,1.5,2,3,4.25\ny,dog,5,6.5,7,8\nz,cat,9,10,11.5,12\n"
VIEWS = {"a": [[1.5, 2], [5, 6.5], [9, 10]], "b": [[3, 4.25], [7, 8], [11.5, 12]]}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "inch mark": CLEAN.replace("dog", '5" dog'),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "quoted decimal commas": "".join(f'"{row}"\n' for row in GERMAN.split()).replace(";", '","'),
    "title": "Survey, 2024\n\n" + CLEAN,
    "padded title": "Survey,,,,,\n,,,,,\n" + CLEAN,
    "title over two lines": '"Survey\n2024",,,,,\n' + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("y,", "\n,,,,,\n  \n,,\ny,") + ",,,,,\n\n",
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", ", "),
    "all at once": ("\ufeffSurvey;;;;;\n" + GERMAN + ";;;;;\n").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, file, text):
    found = read(file("t.csv", text))
    assert (found.ids, found.truth, found.views) == (["x", "y", "z"], [0, 1, 0], VIEWS)


@pytest.mark.parametrize("cell", ["", "NA", "#N/A", "nan"])
def test_an_empty_cell_is_missing(read, file, cell):
    assert read(file("t.csv", CLEAN.replace("6.5", cell))).views["a"][1] == [5, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN.replace("6.5", "#DIV/0!"), r"t.csv, line 5: column 'a_1' .*#DIV/0!"),
        (CLEAN.replace("6.5,", ""), "line 3: 5 cells, where the table has 6"),
        (CLEAN.replace("y,", "\ny,").replace("6.5", "inf"), "line 4: .* infinity"),
        (CLEAN.replace("z,", "x,"), "line 4: the id 'x' is repeated"),
        (CLEAN.replace("y,", ","), "line 3: the id is missing"),
        (CLEAN.replace("z,", "z" * 600 + ","), "over the limit"),
        (CLEAN + "Total,,15,18,21,24\n", "line 5: 'Total' looks like a summary row"),
        (CLEAN.replace("b_0", "a_0"), "2 columns are named 'a_0'"),
        ("id;a;b\nx;1,234;7\ny;2,500;8\n", "line 2: the comma in '1,234' may mark"),
        ("id,a,b\nx,$1.20,7.5\ny,$2.50,8\n", r"line 2: column 'a' holds '\$1.20'"),
        ("a,b\n1,2,3\n4,5,6\n", "line 1: the header names 2 columns"),
        ('a,b,note\n1.5,2,x\n3.5,4,"y\n5.5,6,z\n', "line 3: a quoted cell is not properly closed"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.split("\n")[0], "no rows"),
        ("\n\n", "no rows"),
        ("", "is empty"),
        ("id,note\nx,hello\ny,world\n", r"no numbers to cluster .*'note' \(text\)"),
    ],
)
def test_a_fault_is_named(read, file, text, message):
    with pytest.raises(InputError, match=message):
        read(file("t.csv", text))


def test_rows_span_blocks_and_a_late_fault_is_placed(read, file, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 4096)
    text = "id,a,b\n" + "".join(f"{row:05},{row}.5,0.5\n" for row in range(3000))
    found = read(file("t.csv", text))
    assert found.ids[7] == "00007"
    assert found.views["t"] == [[row + 0.5, 0.5] for row in range(3000)]
    with pytest.raises(InputError, match="line 3002: column 'b' holds 'oops'"):
        read(file("t.csv", text + "last,1,oops\n"))


@pytest.mark.parametrize(
    "text", ["1.5,2.5\n3.5,4.5\n", "1.5 2.5\n3.5 4.5\n", "0,1\n1.5,2.5\n3.5,4.5"]
)
def test_bare_numbers_are_one_view_with_numbered_rows(read, file, text):
    found = read(file("t.csv", text))
    assert (found.ids, found.views) == ([0, 1], {"t": [[1.5, 2.5], [3.5, 4.5]]})


def test_flags_settle_what_is_ambiguous(read, file):
    path = file("t.csv", "made today;by;me\n400;500;600\n1,250;2,500;3,750\n")
    found = read(path, delimiter=";", decimal=",", header_row=2)
    assert found.views == {"t": [[1.25, 2.5, 3.75]]}


def test_lists_spelt_as_text_are_views(read, file):
    found = read(file("t.csv", 'id,text\n1,"[1.5, 2]"\n2,\n3,"[3 4]"\n'))
    assert found.views == {"text": [[1.5, 2], [None, None], [3, 4]]}


@pytest.mark.parametrize("delimiter", ", ")
def test_what_numpy_writes_keeps_its_ids_and_labels(read, tmp_path, delimiter):
    rows, header = [[12, 0.5, 1.5, 3], [7, 2.5, 3.5, 4]], delimiter.join(["id", "a", "b", "label"])
    np.savetxt(tmp_path / "t.txt", rows, delimiter=delimiter, header=header)
    found = read(tmp_path / "t.txt")
    assert (found.ids, found.truth) == ([12, 7], [0, 1])
    assert found.views == {"t": [[0.5, 1.5], [2.5, 3.5]]}


def test_a_header_of_wavelengths_is_not_an_item(read, file):
    found = read(file("t.csv", "leaf,400,410,420,430\nx,0.5,1.5,2.5,3.5\n"))
    assert (found.ids, found.views) == (["x"], {"t": [[0.5, 1.5, 2.5, 3.5]]})
