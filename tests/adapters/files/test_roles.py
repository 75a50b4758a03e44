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
