"""What a stored stream answers: asked once of the release that wrote it, and again ever after."""

import json
from pathlib import Path

import numpy as np
from scipy import sparse

FOLDER = Path(__file__).with_name("formats")
# A folder for each format version that has been released.
RELEASES = sorted(path for path in FOLDER.iterdir() if path.name.isdecimal())


def is_rebuilt(release, method):
    """Whether loading gives another model than was stored, which need only answer nearly alike."""
    return (release.name, method) == ("1", "auto")


def read_json(path):
    return json.loads(path.read_text())


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1) + "\n")


def write_views(path, views):
    """Stored, and not drawn again, since numpy's random numbers may change."""
    dense = {
        f"{name}.sparse" if sparse.issparse(data) else name: sparse.csr_array(data).toarray()
        for name, data in views.items()
    }
    np.savez_compressed(path, **dense)


def read_views(path):
    with np.load(path) as stored:
        return {
            name.removesuffix(".sparse"): sparse.csr_array(data) if ".sparse" in name else data
            for name, data in stored.items()
        }


def standing(snapshot):
    """What a stream is, before anything is asked of it."""
    manifest, summaries = snapshot.manifest, snapshot.model().summaries()
    return {
        "stream": manifest.stream,
        "mode": manifest.mode,
        "method": manifest.spec.method,
        "lineage": manifest.lineage,
        "step": manifest.step,
        "clusters": [[cluster.label, cluster.size, cluster.age] for cluster in summaries],
        "dormant": [cluster.label for cluster in summaries if cluster.dormant],
        "waiting_ids": [rows.ids for rows in snapshot.waiting()],
    }


def going_on(snapshot, ids, views):
    """Its predictions for these rows, and then the outcome of learning from them."""
    model, predicted = snapshot.model(), None
    if snapshot.manifest.mode == "batches":
        predicted = model.predict(views).labels.tolist()
        update = model.update(views, ids)
    else:
        ((name, data),) = views.items()
        update = model.update(name, data, ids)
    return {
        "predicted": predicted,
        "ids": update.ids,
        "labels": update.labelling.labels.tolist(),
        "step": model.steps,
    }
