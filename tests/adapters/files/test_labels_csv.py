import csv

from viewkeel.adapters.files.labels_csv import write_labels


def test_an_id_is_never_a_formula(tmp_path):
    guarded = ["=1+1", "+A1", "-2+3", "+4917", "@SUM(A1)", "\t=1", " =1", "'quoted"]
    plain = ["a,b", 'say "hi"', "x\r=1", "x\n=1", "007", -5, "é"]
    write_labels(tmp_path / "labels.csv", [(id_, 3, 0.5) for id_ in guarded + plain])
    with (tmp_path / "labels.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "label", "confidence"]
    assert rows == [[id_, "3", "0.5000"] for id_ in [f"'{i}" for i in guarded] + [*map(str, plain)]]
