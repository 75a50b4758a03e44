import pytest

from viewkeel.errors import InputError

VALUES = {"i": ["3", "1", "2"], "c": ["1", "0", "1"], "f": ["0.5", "1.5", "2.5"], "t": list("pqp")}


@pytest.fixture
def table(file):
    """Columns as `name:kind`, of distinct integers, classes, fractions (the default) or text."""

    def write(columns):
        names, _, kinds = zip(*(column.partition(":") for column in columns.split()), strict=True)
        rows = [names, *zip(*(VALUES[kind or "f"] for kind in kinds), strict=True)]
        return file("t.csv", "".join(",".join(row) + "\n" for row in rows))

    return write


@pytest.mark.parametrize(
    ("columns", "widths", "said"),
    [
        ("ID:i Class:c a_0 a_1 b0 b1 b2", {"a": 2, "b": 3}, "ids 'ID'; ground truth 'Class'"),
        ("view0_0 view0_1 view1_0 view1_1", {"view0": 2, "view1": 2}, "no ids; no ground truth"),
        ("sepal_length sepal_width petal_length petal_width", {"sepal": 2, "petal": 2}, "sepal"),
        ("ash hue total_a total_b proline", {"t": 5}, "t (5: ash, hue, total_a, total_b, proline)"),
        (":i a b", {"t": 2}, "ids ''"),
        ("patient_no:i a b", {"t": 2}, "ids 'patient_no'"),
        ("id:i user_id:c a b", {"t": 2}, "'user_id' (named like ids)"),
        ("label:c sub_class:c a b", {"t": 2}, "'sub_class' (named like labels)"),
        ("a note:t b", {"t": 2}, "'note' (text)"),
        ("a_0 a_1 digit:c a_2", {"a": 3}, "'digit' (whole numbers"),
        ("a b c digit:c", {"t": 3}, "'digit' (whole numbers"),
        ("a_0 a_1 a_2 price", {"a": 3, "other": 1}, "other (1: price)"),
        ("a b c d e subject:c activity:c", {"t": 5}, "'subject', 'activity' (whole numbers"),
        ("a b c kind:c d e f g", {"t": 8}, "whole numbers used as features: 'kind'"),
        ("a TrueClass:c userid:c b", {"t": 2}, "'TrueClass' (named like labels)"),
        ("a_0 a_1 class_0:c class_1:c", {"a": 2}, "'class_0', 'class_1' (named like labels)"),
        ("a_0 a_1 label_old:c label_new:c y_pred:c y_hat:c", {"a": 2}, "(named like labels)"),
        ("a_0 a_1 id_user:c id_shop:c", {"a": 2}, "'id_user', 'id_shop' (named like ids)"),
        ("target_x target_z", {"target": 2}, "no ground truth"),
        ("time:i doc_id:i a b", {"t": 2}, "ids 'doc_id'"),
        ("x:c y:c", {"t": 2}, "no ground truth"),
        ("a b y:c", {"t": 2}, "ground truth 'y'"),
    ],
)
def test_only_features_are_clustered_and_the_rest_is_named(read, table, columns, widths, said):
    found = read(table(columns))
    assert {name: view.shape[1] for name, view in found.matrices.items()} == widths
    assert said in found.line


def test_flags_override_every_guess(read, table):
    path = table("id:c sku:i label:c kind:t a_0 a_1 b_0")
    found = read(path, ids="sku", truth="kind", views=["first=a_0,label", "b_*"])
    assert (found.ids, found.truth) == ([3, 1, 2], [0, 1, 0])
    assert found.views == {"first": [[1, 0.5], [0, 1.5], [1, 2.5]], "b": [[0.5], [1.5], [2.5]]}
    found = read(path, ids="none", truth="none", ignore=["b_*"])
    assert (found.ids, found.truth, list(found.views)) == ([0, 1, 2], None, ["a"])


@pytest.mark.parametrize("flag", [{"ids": "idd"}, {"views": ["v=z*"]}, {"ignore": ["q"]}])
def test_a_misspelt_name_is_an_error(read, table, flag):
    with pytest.raises(InputError, match=r"nothing in the input is named .*it has id, a, b"):
        read(table("id:i a b"), **flag)


def test_serial_numbers_and_padded_codes_are_no_features_wherever_they_stand(read, file):
    rows = [f"{row * 7 % 20},0.5,{500 + row * 3 % 20},0{row % 2},1.5\n" for row in range(20)]
    found = read(file("t.csv", "patient,a,visit,zip,b\n" + "".join(rows)))
    assert (found.ids[:3], found.views["t"][0]) == ([0, 7, 14], [0.5, 1.5])


def test_columns_that_all_rise_are_features(read, file):
    rows = [[row, 2 * row, 3 * row] for row in range(20)]
    text = "".join(f"{a},{b},{c}\n" for a, b, c in rows)
    assert read(file("t.csv", "a,b,c\n" + text)).views == {"t": rows}


def test_a_wildcard_takes_neither_the_ids_nor_the_ground_truth(read, table):
    found = read(table("id:i a b label:c"), views=["all=*"])
    assert (found.ids, found.truth, found.views["all"][0]) == ([3, 1, 2], [0, 1, 0], [0.5, 0.5])


def test_a_wide_table_of_whole_numbers_says_that_labels_may_be_among_its_features(read, file):
    rows = [[(row * column) % 5 for column in range(1, 9)] + [row % 2] for row in range(20)]
    path = file("t.csv", "".join(",".join(map(str, row)) + "\n" for row in rows))
    assert "9 columns of t, '1' to '9' (if one holds labels, name it with" in read(path).line
    told = read(path, truth="9")
    assert (told.truth[:2], told.matrices["t"].shape[1]) == ([0, 1], 8)
    assert "whole numbers" not in told.line
