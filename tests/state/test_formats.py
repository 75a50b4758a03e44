"""State written by every released version must keep opening. Never rewrite these fixtures."""

import json

import numpy as np
import pytest
from scipy import sparse

from tests.state.answers import (
    FOLDER,
    RELEASES,
    going_on,
    is_rebuilt,
    read_json,
    read_views,
    standing,
)
from tests.state.state_topics import read_records
from tests.state.stored_values import values_of
from tests.support.items import CLUSTERS, views
from viewkeel.adapters.checkpoints import read_checkpoint
from viewkeel.adapters.kafka.store.records import Progress, StreamRecord, decode_record
from viewkeel.model.catalogue import MODELS

STREAMS = [path for release in RELEASES for path in sorted(release.glob("streams/*.ckpt"))]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def each_of(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parts[-3]}-{p.stem}")


each_stream = each_of(STREAMS)
# `test_migration_from_1.py` has the others.
each_unchanged_stream = each_of(
    [path for path in STREAMS if not is_rebuilt(path.parents[1], path.stem.split("-")[1])]
)


def opened(path):
    return read_checkpoint(path).snapshot, read_json(path.with_suffix(".json"))


@each_release
def test_a_release_has_streams_of_every_method(release):
    stored = [read_json(path)["standing"] for path in release.glob("streams/*.json")]
    assert {(stream["mode"], stream["method"]) for stream in stored} == MODELS.keys()


@each_unchanged_stream
def test_every_stored_value_survives_loading(path):
    """A later format may add fields. One that moves a field must say here where it went."""
    snapshot, answers = opened(path)
    loaded = values_of(snapshot.model(), "model") | values_of(snapshot.waiting(), "waiting")
    assert {name: loaded.get(name, "absent") for name in answers["values"]} == answers["values"]


@each_stream
def test_a_stream_has_its_ids_lineage_and_waiting_rows(path):
    snapshot, answers = opened(path)
    assert standing(snapshot) == answers["standing"]


@each_unchanged_stream
def test_a_stream_goes_on_as_its_release_would_have(path):
    snapshot, answers = opened(path)
    now = going_on(snapshot, answers["next_ids"], read_views(path.with_suffix(".npz")))
    assert now == answers["going_on"]


@each_release
def test_commit_records_open(release):
    progress = decode_record((release / "progress.record").read_bytes(), Progress, "")
    suspicion = progress.suspicion
    assert (progress.input_topic_id, progress.position) == ("topic-id", 8)
    assert (suspicion.crashes, suspicion.work, suspicion.attempts) == (3, (8, 9), 1)

    latest = {key: value for _, _, key, value in read_records(release / "topics", "commits")}
    for name, stream in read_json(release / "topics/answers.json")["standing"].items():
        manifest = decode_record(latest[f"stream/{name}".encode()], StreamRecord, "").manifest
        assert (manifest.lineage, manifest.step) == (stream["lineage"], stream["step"])


# The files at the top of format 1's folder are older than its release, and lack its later fields.
LEARNED, WAITING = list(range(120)), list(range(120, 125))


def with_words(ids):
    dense = views(ids)
    words = np.repeat(
        np.eye(CLUSTERS, 30, dtype=np.float32)[dense["text"].argmax(axis=1)], 2, axis=1
    )
    return dense | {"words": sparse.csr_array(words)}


@pytest.mark.parametrize(("mode", "method"), MODELS)
def test_an_early_checkpoint_opens_and_goes_on_under_its_old_ids(mode, method):
    snapshot, note = read_checkpoint(FOLDER / f"1/{mode}-{method}.ckpt")
    model = snapshot.model()
    assert [rows.ids for rows in snapshot.waiting()] == [WAITING]
    assert len(model.summaries()) == 3
    if mode == "batches":
        update = model.update(with_words(LEARNED), LEARNED)
    else:
        update = model.update("next", views(LEARNED, {"next": 5})["next"], LEARNED)
    assert model.steps == snapshot.manifest.step + 1
    assert np.mean(update.labelling.labels == json.loads(note)) > 0.95


def test_an_early_stream_record_opens():
    record = decode_record((FOLDER / "1/stream.record").read_bytes(), StreamRecord, "")
    checkpoint = read_checkpoint(FOLDER / f"1/{record.manifest.stream}.ckpt")
    assert record.manifest == checkpoint.snapshot.manifest
    assert record.chunk_offsets.keys() == checkpoint.snapshot.chunks.keys()


@pytest.mark.parametrize(("mode", "method"), MODELS)
def test_an_early_stream_gets_the_default_granularity_and_weights(mode, method):
    snapshot = read_checkpoint(FOLDER / f"1/{mode}-{method}.ckpt").snapshot
    for spec in (snapshot.manifest.spec, snapshot.model().spec):
        assert (spec.clusters, spec.granularity, spec.view_weights) == (3, "medium", {})
