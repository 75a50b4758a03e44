import subprocess
import sys

import numpy as np
import pytest

from tests.support.commands import (
    CLASSES,
    ITEMS,
    blobs,
    error_of,
    invoke,
    json_of,
    output_of,
    read_labels,
)
from tests.support.far import far_view
from tests.support.items import truth
from viewkeel import BatchClusterer
from viewkeel.adapters.replay import feeds
from viewkeel.scoring import accuracy


@pytest.fixture
def replay(tmp_path):
    """The words of a command that replays these arrays."""

    def words(mode="batches", arrays=None):
        np.savez(tmp_path / "data.npz", **(arrays or blobs()))
        flags = ("--mode", mode, "--clusters", CLASSES, "--batch-size", 250)
        return "replay", tmp_path / "data.npz", *flags

    return words


@pytest.mark.parametrize(
    ("mode", "method"),
    [("batches", "auto"), ("batches", "rtsc"), ("views", "auto"), ("views", "emimc")],
)
def test_every_item_gets_one_label_and_every_step_its_scores(replay, tmp_path, mode, method):
    out = tmp_path / "labels.csv"
    text = output_of(*replay(mode), "--method", method, "--shuffle", "--out", out)
    rows = read_labels(out)
    assert [row["id"] for row in rows] == blobs()["ids"].tolist()
    measured = accuracy(blobs()["labels"], np.array([int(row["label"]) for row in rows]))
    assert measured > 0.95
    scored = [line for line in text.splitlines() if "NMI" in line and "F-score" in line]
    assert len(scored) == 4
    assert scored[-1].startswith("overall")
    assert f"ACC {measured:.3f}" in scored[-1]


@pytest.mark.parametrize("batches_a_read", [1, 2, 3])
def test_labels_are_those_of_the_python_interface_and_ignore_the_truth(
    replay, tmp_path, monkeypatch, batches_a_read
):
    monkeypatch.setattr(feeds, "_READ_CELLS", batches_a_read * 250 * 24)
    views = {name: blobs()[name] for name in "abc"}
    summary = json_of(*replay(arrays=views), "--out", tmp_path / "labels.csv")
    model = BatchClusterer(CLASSES, random_state=0)
    batches = [{n: view[at : at + 250] for n, view in views.items()} for at in (0, 250, 500)]
    expected = np.concatenate([model.partial_fit_predict(batch) for batch in batches]).tolist()
    rows = read_labels(tmp_path / "labels.csv")
    assert [(int(row["id"]), int(row["label"])) for row in rows] == list(enumerate(expected))
    assert [step["rows"] for step in summary["steps"]] == [250, 250, 100]
    assert summary["scores"] is None
    output_of(*replay(), "--out", tmp_path / "scored.csv")
    assert [int(row["label"]) for row in read_labels(tmp_path / "scored.csv")] == expected


@pytest.mark.parametrize("mode", ["batches", "views"])
def test_items_may_lack_views(replay, tmp_path, mode):
    arrays = blobs()
    arrays["a"][::3] = arrays["b"][1::3] = np.nan
    for name in "abc":
        arrays[name][5] = np.nan
    summary = json_of(*replay(mode, arrays), "--out", tmp_path / "labels.csv")
    assert summary["scores"]["acc"] > 0.95
    assert len(rows := read_labels(tmp_path / "labels.csv")) == ITEMS
    assert rows[5]["label"] == "-1"


@pytest.mark.parametrize("mode", ["batches", "views"])
def test_with_no_count_the_data_decides_and_not_the_truth(tmp_path, mode):
    np.savez(data := tmp_path / "data.npz", **blobs() | {"labels": np.arange(ITEMS) % 7})
    summary = json_of("replay", data, "--mode", mode)
    assert (summary["settings"]["clusters"], len(summary["clusters"])) == ("auto", CLASSES)


def test_views_come_in_the_order_asked_for(replay):
    summary = json_of(*replay("views"), "--view-order", "c,b")
    assert [step["view"] for step in summary["steps"]] == ["c", "b", "a"]


def test_a_comparison_lists_the_labels_that_differ_beyond_renaming(replay):
    assert json_of(*replay(), "--compare", "method=rtsc")["comparison"]["differences"] == []
    comparison = json_of(*replay(), "--compare", "clusters=2")["comparison"]
    classes = dict(zip(blobs()["ids"], blobs()["labels"], strict=True))
    (lost,) = {classes[difference["id"]] for difference in comparison["differences"]}
    assert len(comparison["differences"]) == (blobs()["labels"] == lost).sum()
    assert comparison["scores"]["acc"] < 0.75


def test_a_low_score_fails_the_command_after_the_results(replay):
    assert invoke(*replay(), "--fail-below", "0.9", "--fail-below", "NMI=0.9").exit_code == 0
    result = invoke(*replay(), "--clusters", 2, "--fail-below", "purity=0.9")
    assert (result.exit_code, "overall" in result.stdout) == (1, True)
    assert "below 0.9" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method", "emimc"], "does not serve 'batches' mode"),
        (["--option", "nonsense=1"], "bad option"),
        (["--compare", "nonsense=1"], "bad option"),
        (["--clusters", "0"], "clusters"),
        (["--clusters", "auto", "--method", "rtsc"], "needs a number of clusters"),
        (["--view-weight", "a=1", "--method", "rtsc"], "takes no view weights"),
        (["--view-weight", "a=-1"], "view_weights"),
        (["--granularity", "finest"], "'coarse', 'medium', 'fine'"),
        (["--compare", "granularity=finest"], "granularity"),
        (["--view-order", "z"], "no view is named 'z'"),
        (["--truth", "none", "--fail-below", "0.5"], "needs ground truth"),
        (["--fail-below", "90"], "not in the range"),
        (["--out", "nowhere/labels.csv"], "no folder nowhere"),
        (["--stream", ""], "key"),
    ],
)
def test_a_mistake_is_one_line(replay, flags, message):
    assert message in error_of(*replay(), *flags)


def test_too_few_items_are_an_error_and_not_a_file_of_minus_ones(replay):
    assert "2 items" in error_of(*replay(arrays={"a": np.eye(2)}))


def test_the_input_is_never_overwritten(replay, tmp_path):
    assert "would be overwritten" in error_of(*replay(), "--out", tmp_path / "data.npz")


def test_a_scored_replay_loads_no_library_that_it_has_no_use_for(replay):
    command = [sys.executable, "-X", "importtime", "-m", "viewkeel", *map(str, replay())]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "viewkeel.scoring" in loaded
    assert not loaded & {"sklearn", "scipy.stats", "pyarrow", "confluent_kafka", "rich"}


@pytest.mark.parametrize("mode", ["batches", "views"])
def test_columns_far_from_zero_keep_their_detail(replay, tmp_path, mode):
    output_of(*replay(mode, {"a": far_view(range(ITEMS))}), "--out", tmp_path / "labels.csv")
    labels = [int(row["label"]) for row in read_labels(tmp_path / "labels.csv")]
    assert accuracy(truth(range(ITEMS)), np.array(labels)) > 0.95
