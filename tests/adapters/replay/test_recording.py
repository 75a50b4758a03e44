from contextlib import closing

import numpy as np
import pytest

from tests.support.commands import CLASSES, ITEMS, blobs, error_of, json_of, read_labels
from viewkeel.adapters.files.layout import Layout
from viewkeel.adapters.replay.job import Job
from viewkeel.adapters.replay.recording import Recorded, read_recording, record
from viewkeel.config import Settings
from viewkeel.scoring import accuracy
from viewkeel.wire.cutting import batch_messages

ROWS = 20


def messages(key=b"s"):
    """Each item's two views in separate messages, with a silence after every fifth pair."""
    data = blobs()
    for pair, start in enumerate(range(0, ITEMS, ROWS)):
        rows = slice(start, start + ROWS)
        for delay, name in enumerate("ab"):
            (value,) = batch_messages({name: data[name][rows]}, data["ids"][rows])
            yield Recorded(key, value, None, 1e9 + 20 * (pair // 5) + 0.03 * pair + 0.015 * delay)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "input.rec"


def test_views_are_joined_and_batches_follow_the_recorded_time(path, tmp_path):
    record(path, [*messages(), Recorded(b"s", b"\xc1", None, 0.0)])
    summary = json_of("replay", path, "--clusters", CLASSES, "--out", tmp_path / "labels.csv")
    labels = {row["id"]: int(row["label"]) for row in read_labels(tmp_path / "labels.csv")}
    assert accuracy(blobs()["labels"], np.array([labels[id_] for id_ in blobs()["ids"]])) > 0.95
    assert sum(step["rows"] for step in summary["steps"]) == ITEMS
    assert len(summary["steps"]) >= 6
    assert [letter["reason"] for letter in summary["dead_letters"]] == ["undecodable"]


@pytest.mark.parametrize("stop", [27, 35, 44])
def test_a_resumed_recording_gives_the_same_steps_and_labels(path, tmp_path, stop):
    record(path, messages())
    job = Job([path], Layout(), None, None, shuffle=False)
    saved = Settings(clusters=CLASSES, state_dir=str(tmp_path))
    with closing(job.replay(saved).run()) as run:
        next(progress for progress in run if progress.position >= stop)
    resumed, unbroken = job.replay(saved), job.replay(Settings(clusters=CLASSES))
    resumed.finish()
    unbroken.finish()
    assert 0 < resumed.resumed_steps < len(resumed.results.steps) == len(unbroken.results.steps)
    assert list(resumed.results.rows()) == list(unbroken.results.rows())


def test_one_stream_of_several_must_be_chosen(path):
    record(path, [*messages(b"one"), *messages(b"two")])
    assert "--stream: ['one', 'two']" in error_of("replay", path, "--clusters", CLASSES)
    assert json_of("replay", path, "--clusters", CLASSES, "--stream", "two")["items"] == ITEMS


def test_a_recorder_killed_in_mid_write_leaves_the_earlier_messages(path):
    record(path, messages())
    path.write_bytes(path.read_bytes()[:-5])
    assert list(read_recording(path)) == list(messages())[:-1]
