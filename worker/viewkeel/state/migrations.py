"""Brings what an earlier format stored up to the present one, as it is loaded.

A migration changes plain dicts in place, by one version. It names every value outright, so that it
still means the same when the classes have moved on.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any, Literal

import numpy as np

from viewkeel.errors import StateError
from viewkeel.state.schema import conform

FORMAT_VERSION = 2

Document = Literal["manifest", "model", "waiting", "applied", "progress", "stream", "bookmark"]
Stored = dict[str, Any]

_CHUNK_BYTES_IN_1 = 256 * 1024


class LaterFormatError(StateError):
    """A later viewkeel wrote this. It is no sign of damage."""


def require_known_format(version: int, source: str) -> None:
    if not 1 <= version <= FORMAT_VERSION:
        raise LaterFormatError(
            f"{source} has format version {version}; "
            f"this viewkeel reads versions up to {FORMAT_VERSION}"
        )


def open_stored(document: Document, stored: Any, version: int, kind: Any) -> Any:
    """What format `version` stored, as a value of the present type `kind`."""
    try:
        for step in range(version, FORMAT_VERSION):
            if migrate := _FROM_VERSION[step].get(document):
                migrate(stored)
    except (LookupError, TypeError, AttributeError) as error:
        raise StateError(f"the stored {document} is not of format {version}: {error!r}") from error
    return conform(stored, kind)


def _spec_from_1(spec: Stored) -> None:
    spec.update(granularity="medium", view_weights={})


def _manifest_from_1(manifest: Stored) -> None:
    _spec_from_1(manifest["spec"])
    chunks = set(chain(*manifest["model"], *manifest["waiting"]))
    # The size is an upper bound, and the stream counts as having learned, until it is next written.
    manifest.update(
        format=1, applied=[], size=len(chunks) * _CHUNK_BYTES_IN_1, unlearned_since=None
    )


def _stream_from_1(record: Stored) -> None:
    _manifest_from_1(record["manifest"])


def _progress_from_1(progress: Stored) -> None:
    progress["owner"] = None


def _model_from_1(model: Stored) -> None:
    _spec_from_1(model["spec"])
    if model["kind"] == "auto-batches" and "glance" not in model:
        _add_glance(model)


def _add_glance(model: Stored) -> None:
    """Format 1 made these fields optional."""
    model["glance"] = None
    model["attention"] = {"rows": 0, "mixture": np.zeros(0), "surges": np.zeros(0)}
    model["watch"].update(remote_strain=0.0, remote=0.0, tolerated=0.0)
    if model["labeller"]:
        model["labeller"]["reaches"] = np.full(1, np.inf)


_FROM_VERSION: dict[int, dict[Document, Callable[[Any], None]]] = {
    1: {
        "manifest": _manifest_from_1,
        "stream": _stream_from_1,
        "progress": _progress_from_1,
        "model": _model_from_1,
    },
}
