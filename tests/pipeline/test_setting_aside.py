"""A stream that cannot be served stops no other, and loses no row."""

import pytest
from msgspec.structs import replace

from tests.support.items import assert_labelled_once, batches
from viewkeel.config import StreamSettings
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
