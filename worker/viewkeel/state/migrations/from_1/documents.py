"""What changes in each kind of document."""

from itertools import chain

from viewkeel.state.migrations.from_1.batches import batches_fields
from viewkeel.state.migrations.from_1.parts import Stored
from viewkeel.state.migrations.from_1.views import views_fields

_CHUNK_BYTES = 256 * 1024
_REBUILT = {"auto-batches": batches_fields, "auto-views": views_fields}


def migrate_manifest(manifest: Stored) -> None:
    _migrate_spec(manifest["spec"])
    chunks = set(chain(*manifest["model"], *manifest["waiting"]))
    # The size is an upper bound, and the stream counts as having learned, until it is next written.
    manifest.update(format=1, applied=[], size=len(chunks) * _CHUNK_BYTES, unlearned_since=None)
    manifest["only_item"] = None


def migrate_stream(record: Stored) -> None:
    migrate_manifest(record["manifest"])


def migrate_progress(progress: Stored) -> None:
    progress["owner"] = None


def migrate_model(model: Stored) -> None:
    _migrate_spec(model["spec"])
    if fields_of := _REBUILT.get(model["kind"]):
        fields = {name: model[name] for name in ("kind", "spec", "steps")} | fields_of(model)
        model.clear()
        model.update(fields)


def _migrate_spec(spec: Stored) -> None:
    spec.update(granularity="medium", view_weights={})
    if spec["method"] == "auto":
        spec["options"] = {}
