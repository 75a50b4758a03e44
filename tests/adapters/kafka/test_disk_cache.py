import os
import threading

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
