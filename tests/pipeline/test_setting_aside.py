"""A stream that cannot be served stops no other, and loses no row."""

import pytest
from msgspec.structs import replace

from tests.support.items import assert_labelled_once, batches
from viewkeel.config import StreamSettings
from viewkeel.pipeline.commits.crash_guard import Suspicion
from viewkeel.state.snapshot import Snapshot


def change_setting(partition):
    sound = partition.settings
    partition.settings = replace(sound, streams={"s": StreamSettings(3, method="rtsc")})
    return lambda: setattr(partition, "settings", sound)


def damage(partition):
    sound = partition.journal.snapshots["s"]
    partition.journal.snapshots["s"] = Snapshot(sound.manifest, dict.fromkeys(sound.chunks, b"?"))
    return lambda: partition.journal.snapshots.update(s=sound)


@pytest.mark.parametrize(
    ("fault", "cause"), [(change_setting, "built with method = auto"), (damage, "model import")]
)
def test_its_rows_are_labelled_once_it_is_mended(warm, fault, cause):
    warm.send("s", *batches(range(300, 310)))
    warm.loop.commit()
    mend = fault(warm)
    for turn in range(3):
        warm.restart()
        assert warm.read == len(warm.log)
        warm.append("other", *batches(range(200 * turn, 200 * turn + 200)))
        warm.send("s", *batches(range(310 + 100 * turn, 410 + 100 * turn), rows=30), b"garbage")
        warm.settle()
        assert cause in warm.loop.holdings.set_aside["s"]
    assert_labelled_once(warm.labels("other"), range(600))
    assert_labelled_once(warm.labels("s"), range(300))

    mend()
    log = warm.log
    for end in range(warm.journal.bookmarks["s"] + 3, len(log) + 3, 3):
        warm.log = log[:end]
        warm.restart()
        warm.wait(0)
        warm.loop.commit()
    warm.settle()
    assert_labelled_once(warm.labels("other"), range(600))
    assert_labelled_once(warm.labels("s"), range(610))
    assert len(warm.dead_letters()) == 3
    assert not warm.journal.bookmarks
    assert not warm.loop.holdings.set_aside


def test_one_that_gets_no_rows_holds_no_input_back(warm):
    change_setting(warm)
    warm.restart()
    warm.send("other", *batches(range(200)))
    warm.settle()
    assert [*warm.loop.holdings.set_aside] == ["s"]
    assert not warm.journal.bookmarks


@pytest.fixture
def unloadable(warm):
    """Its streams "s" and "t" have rows to read, and loading either crashes the worker."""
    warm.send("t", *batches(range(300)))
    warm.settle()
    warm.restart()

    def crash(stream):
        if stream in {"s", "t"}:
            raise MemoryError
        return warm.journal.snapshots[stream]

    warm.journal.load = crash
    for name in "st":
        warm.append(name, *batches(range(300, 400)))
    return warm


def test_streams_that_crash_on_loading_stay_aside_through_takeovers(unloadable):
    assert unloadable.run_through_crashes() <= 10
    for turn in range(3):
        unloadable.restart()
        unloadable.send("other", *batches(range(200 * turn, 200 * turn + 200)))
        unloadable.settle()
        assert unloadable.loop.holdings.set_aside.keys() == {"s", "t"}
        unloadable.loop.finish()
    assert_labelled_once(unloadable.labels("other"), range(600))


def test_workers_of_two_sizes_each_try_a_stream_only_until_it_is_set_aside(unloadable):
    crashes = []
    for memory_mb in (64, 128, 64, 128):
        unloadable.settings = replace(unloadable.settings, memory_mb=memory_mb)
        crashes.append(unloadable.run_through_crashes(restart=True))
        assert unloadable.loop.holdings.set_aside.keys() == {"s", "t"}
    assert all(crashes[:2])
    assert crashes[2:] == [0, 0]


def test_a_stream_that_crashed_on_loading_is_tried_again_once_it_is_replaced(unloadable):
    unloadable.run_through_crashes()
    journal = unloadable.journal
    del journal.load, journal.manifests["t"]
    journal.manifests["s"] = replace(journal.manifests["s"], lineage="imported")
    unloadable.restart()
    unloadable.settle()
    assert not unloadable.loop.holdings.set_aside
    assert journal.suspicion == Suspicion()
    assert_labelled_once(unloadable.labels("s"), range(400))


def test_more_memory_is_tried_however_many_crashes_came_before(unloadable):
    for _ in range(5):
        with pytest.raises(MemoryError):
            unloadable.settle()
        unloadable.restart()
    del unloadable.journal.load
    unloadable.settings = replace(unloadable.settings, memory_mb=8192)
    unloadable.restart()
    unloadable.settle()
    assert_labelled_once(unloadable.labels("s"), range(400))
