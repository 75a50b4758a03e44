"""The default method goes on under a new count, granularity or view weights."""

import pytest
from msgspec.structs import replace

from tests.support.items import assert_one_history, batches, slices
from viewkeel.config import StreamSettings
from viewkeel.model.spec import ModelSpec


def teach(partition, mode, turn):
    ids = range(300 * turn, 300 * turn + 300)
    partition.send("s", *(batches(ids) if mode == "batches" else slices(f"v{turn}", range(300))))


@pytest.mark.parametrize("mode", ["batches", "views"])
@pytest.mark.parametrize(
    "change", [{"clusters": "auto"}, {"granularity": "fine"}, {"view_weights": {"text": 0.5}}]
)
def test_a_change_is_committed_with_the_next_step(partition, mode, change):
    teach(partition, mode, 0)
    partition.settle()
    before = partition.journal.manifests["s"]
    partition.settings = replace(
        partition.settings, seed=9, streams={"s": StreamSettings(**change)}
    )
    partition.restart()
    partition.settle()
    assert partition.journal.manifests["s"] == before

    teach(partition, mode, 1)
    partition.settle()
    expected, snapshot = replace(ModelSpec(3), **change), partition.journal.snapshots["s"]
    assert snapshot.manifest.spec == snapshot.model().spec == expected
    assert snapshot.manifest.step > before.step
    assert_one_history(partition.labels())
    assert not partition.loop.holdings.set_aside


def crash_at_first_output(partition, monkeypatch):
    commit = partition.journal.commit

    def crashing(work):
        if work.outputs:
            raise ConnectionError
        commit(work)

    with monkeypatch.context() as patch:
        patch.setattr(partition.journal, "commit", crashing)
        with pytest.raises(ConnectionError):
            partition.settle()


def test_a_crash_before_the_commit_changes_no_output(open_partition, monkeypatch):
    outputs = []
    for crashes in (False, True):
        partition = open_partition()
        teach(partition, "batches", 0)
        partition.settle()
        partition.settings = replace(partition.settings, clusters=2)
        partition.restart()
        partition.append("s", *batches(range(300, 600)))
        if crashes:
            crash_at_first_output(partition, monkeypatch)
            assert partition.journal.manifests["s"].spec.clusters == 3
            partition.restart()
        partition.settle()
        events = [event for kind in ("birth", "split", "merge") for event in partition.events(kind)]
        outputs.append([output | {"lineage": ""} for output in partition.labels() + events])
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(("mode", "method"), [("batches", "rtsc"), ("views", "emimc")])
def test_a_papers_method_keeps_its_count(open_partition, mode, method):
    partition = open_partition(method=method)
    teach(partition, mode, 0)
    partition.settle()
    partition.settings = replace(partition.settings, clusters=4)
    partition.restart()
    assert "built with clusters = 3" in partition.loop.holdings.set_aside["s"]
