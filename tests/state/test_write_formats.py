"""The next release can write its fixtures, and they would pass."""

from tests.state.answers import going_on, read_json, read_views, standing
from tests.state.stored_values import values_of
from tests.state.write_formats import write_checkpoints
from viewkeel.adapters.checkpoints import read_checkpoint
from viewkeel.model.catalogue import MODELS


def test_streams_of_the_present_format_use_every_field_and_come_back_whole(tmp_path):
    write_checkpoints(tmp_path / "streams")
    kinds = set()
    for path in (tmp_path / "streams").glob("*.ckpt"):
        snapshot, answers = read_checkpoint(path).snapshot, read_json(path.with_suffix(".json"))
        loaded = values_of(snapshot.model(), "model") | values_of(snapshot.waiting(), "waiting")
        assert loaded == answers["values"]
        assert standing(snapshot) == answers["standing"]
        views = read_views(path.with_suffix(".npz"))
        assert going_on(snapshot, answers["next_ids"], views) == answers["going_on"]
        kinds.add((snapshot.manifest.mode, snapshot.manifest.spec.method))
    assert kinds == MODELS.keys()
