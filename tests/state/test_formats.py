"""State written by every released version must keep opening. Never rewrite these fixtures."""

import json

import numpy as np
import pytest

from tests.state.write_formats import FOLDER, LEARNED, WAITING, with_words
from tests.support.items import views
from viewkeel.adapters.checkpoints import read_checkpoint
from viewkeel.adapters.kafka.store.records import Progress, StreamRecord, decode_record
from viewkeel.config import Settings
from viewkeel.model.catalogue import MODELS
from viewkeel.pipeline.stream import Stream
from viewkeel.state.snapshot import FORMAT_VERSION

VERSIONS = range(1, FORMAT_VERSION + 1)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(("mode", "method"), MODELS)
def test_a_checkpoint_opens_and_goes_on_under_its_old_ids(version, mode, method):
    snapshot, note = read_checkpoint(FOLDER / f"{version}/{mode}-{method}.ckpt")
    stream = Stream.restore(snapshot, Settings(), now=0)
    assert [rows.ids for rows in stream.pool.waiting()] == [WAITING]
    assert len(stream.model.summaries()) == 3
    if mode == "batches":
        update = stream.model.update(with_words(LEARNED), LEARNED)
    else:
        update = stream.model.update("next", views(LEARNED, {"next": 5})["next"], LEARNED)
    assert stream.model.steps == snapshot.manifest.step + 1
    assert np.mean(update.labelling.labels == json.loads(note)) > 0.95


@pytest.mark.parametrize("version", VERSIONS)
def test_commit_records_open(version):
    progress = decode_record((FOLDER / f"{version}/progress.record").read_bytes(), Progress, "")
    assert (progress.position, progress.suspicion.work) == (8, (8, 9))
    record = decode_record((FOLDER / f"{version}/stream.record").read_bytes(), StreamRecord, "")
    checkpoint = read_checkpoint(FOLDER / f"{version}/{record.manifest.stream}.ckpt")
    assert record.manifest == checkpoint.snapshot.manifest
    assert record.chunk_offsets.keys() == checkpoint.snapshot.chunks.keys()
