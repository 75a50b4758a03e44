import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.items import views
from viewkeel.adapters.checkpoints import (
    checkpoint_path,
    read_checkpoint,
    remove_unfinished,
    write_checkpoint,
)
from viewkeel.errors import StateError
from viewkeel.model.catalogue import create_model
from viewkeel.model.spec import ModelSpec
from viewkeel.state.snapshot import Snapshot


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = create_model("batches", ModelSpec(3))
    model.update(views(range(200)), list(range(200)))
    path = tmp_path_factory.mktemp("saved") / "model.ckpt"
    write_checkpoint(path, Snapshot.take("s", model), b"note")
    return path


def test_a_restored_model_has_the_same_state_hash(saved):
    snapshot, note = read_checkpoint(saved)
    again = Snapshot.take("s", snapshot.model(), snapshot.manifest.lineage)
    assert (again.manifest.state_hash, note) == (snapshot.manifest.state_hash, b"note")


@settings(max_examples=200)
@given(st.data())
def test_any_damage_gives_a_state_error(saved, data):
    whole = saved.read_bytes()
    at = data.draw(st.integers(0, 400) | st.integers(0, len(whole) - 1))
    flipped = whole[:at] + bytes([whole[at] ^ data.draw(st.integers(1, 255))]) + whole[at + 1 :]
    path = saved.with_name("damaged.ckpt")
    for damaged in (
        flipped,
        whole[:at],
        whole[:at] + b"!" + data.draw(st.binary(max_size=50)) + b"?",
    ):
        path.write_bytes(damaged)
        with pytest.raises(StateError):
            read_checkpoint(path)


def test_a_later_format_is_named(saved, tmp_path):
    (tmp_path / "later").write_bytes(
        saved.read_bytes().replace(b"viewkeel\x02", b"viewkeel\x09", 1)
    )
    with pytest.raises(StateError, match="format version 9"):
        read_checkpoint(tmp_path / "later")


def test_any_stream_name_gets_a_file_of_its_own_in_the_folder(tmp_path):
    names = ["a", "A", "../../etc/passwd", "a/b", "a-b", ".", "\0", "é" * 128, "con", " "]
    paths = [checkpoint_path(tmp_path, name) for name in names]
    assert len({path.name.lower() for path in paths}) == len(names)
    for path in paths:
        path.touch()
    assert set(tmp_path.iterdir()) == set(paths)


def test_a_failed_write_leaves_the_old_checkpoint(saved, tmp_path, monkeypatch):
    snapshot, path = read_checkpoint(saved).snapshot, tmp_path / "s.ckpt"
    write_checkpoint(path, snapshot, b"old")

    def full(_descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_checkpoint(path, snapshot, b"new")
    assert (read_checkpoint(path).note, list(tmp_path.iterdir())) == (b"old", [path])


def test_only_old_unfinished_files_are_removed(tmp_path):
    old, recent = tmp_path / "a.ckpt-unfinished", tmp_path / "b.ckpt-unfinished"
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    remove_unfinished(tmp_path)
    assert list(tmp_path.iterdir()) == [recent]
