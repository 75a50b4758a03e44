"""Writes the fixtures of the present format version. Run once, when that version is released."""

from pathlib import Path

import msgspec
import numpy as np
from scipy import sparse

from tests.support.items import CLUSTERS, views
from viewkeel.adapters.checkpoints import write_checkpoint
from viewkeel.adapters.kafka.store.records import Progress, StreamRecord
from viewkeel.model.catalogue import MODELS, create_model
from viewkeel.model.spec import ModelSpec
from viewkeel.pipeline.crash_guard import Suspicion
from viewkeel.state.snapshot import FORMAT_VERSION, Snapshot
from viewkeel.wire.rows import Rows

FOLDER = Path(__file__).with_name("formats")
LEARNED, WAITING = list(range(120)), list(range(120, 125))


def with_words(ids):
    dense = views(ids)
    words = np.repeat(
        np.eye(CLUSTERS, 30, dtype=np.float32)[dense["text"].argmax(axis=1)], 2, axis=1
    )
    return dense | {"words": sparse.csr_array(words)}


def snapshot_of(mode, method):
    model = create_model(mode, ModelSpec(CLUSTERS, method))
    if mode == "batches":
        update = model.update(with_words(LEARNED), LEARNED)
        waiting = Rows(ids=WAITING, views=with_words(WAITING), offsets=np.full(5, 7))
    else:
        for name, data in with_words(LEARNED).items():
            update = model.update(name, data, LEARNED)
        late = views(WAITING, {"late": 3})
        waiting = Rows(ids=WAITING, views=late, offsets=np.full(5, 7), total_rows=125)
    labels = msgspec.json.encode(update.labelling.labels.tolist())
    return Snapshot.take(f"{mode}-{method}", model, waiting=[waiting]), labels


if __name__ == "__main__":
    folder = FOLDER / str(FORMAT_VERSION)
    for mode, method in MODELS:
        snapshot, labels = snapshot_of(mode, method)
        write_checkpoint(folder / f"{mode}-{method}.ckpt", snapshot, note=labels)
    record = StreamRecord(snapshot.manifest, list(range(len(snapshot.manifest.digests))))
    (folder / "stream.record").write_bytes(msgspec.msgpack.encode(record))
    progress = Progress("topic-id", 8, Suspicion(3, (8, 9), 1))
    (folder / "progress.record").write_bytes(msgspec.msgpack.encode(progress))
