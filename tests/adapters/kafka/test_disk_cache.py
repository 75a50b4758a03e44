import os
import threading
from pathlib import Path

import pytest

from deploy.processes import wait_until
from tests.support.items import views
from viewkeel.adapters.checkpoints import checkpoint_path
from viewkeel.adapters.kafka.partition.disk_cache import DiskCache
from viewkeel.model.catalogue import create_model
from viewkeel.model.spec import ModelSpec
from viewkeel.pipeline.observer import Observer
from viewkeel.state.snapshot import Snapshot


def test_a_slow_disk_holds_up_nothing_and_gets_the_state_as_it_was(tmp_path, monkeypatch):
    model, disk_is_free = create_model("batches", ModelSpec(3)), threading.Event()
    model.update(views(range(200)), list(range(200)))
    snapshot, cache = Snapshot.take("s", model), DiskCache(tmp_path, 0, Observer())
    monkeypatch.setattr(os, "fsync", lambda _: disk_is_free.wait(30))

    cache.store(snapshot)
    model.memory.exemplars.views["text"][:] = 0
    assert cache.is_busy
    assert not checkpoint_path(tmp_path, "s").exists()

    disk_is_free.set()
    assert cache.find(snapshot.manifest).model().memory.exemplars.views["text"].any()
    assert cache.find(Snapshot.take("s", model).manifest) is None


def test_a_write_that_outlasts_its_snapshot_is_discarded(tmp_path, monkeypatch):
    model, disk_is_free = create_model("batches", ModelSpec(3)), threading.Event()
    model.update(views(range(200)), list(range(200)))
    cache, real_open = DiskCache(tmp_path, 0, Observer()), Path.open

    def slow_open(*arguments, **options):
        disk_is_free.wait(30)
        return real_open(*arguments, **options)

    monkeypatch.setattr(Path, "open", slow_open)
    cache.store(Snapshot.take("s", model))
    assert cache.is_busy
    model.memory.exemplars.views["text"][:] = 0
    disk_is_free.set()
    wait_until(lambda: not cache.is_busy, "the write to end")
    assert not [*tmp_path.iterdir()]

    cache.store(snapshot := Snapshot.take("s", model))
    assert cache.find(snapshot.manifest)


@pytest.mark.parametrize("call", ["mkdir", "open", "read_bytes", "replace"])
def test_labels_flow_while_a_call_to_the_disk_hangs(run, feed, topics, tmp_path, call):
    if call == "read_bytes":
        first = run()
        feed.send_and_check()
        first.stop()
    worker = run(state_dir=tmp_path / "hung", fault=f"pathlib:Path.{call}:hang:/hung")
    feed.send_and_check()
    worker.wait_for(lambda: "sabotage" in worker.log(), "the disk hung")
    feed.send_and_check()
    assert worker.stop() == 0
