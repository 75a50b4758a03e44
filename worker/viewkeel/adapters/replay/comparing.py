"""Two replays of the same input, and the items on which they disagree."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import scipy  # It imports `optimize`, which is slow to load, on first use.

from viewkeel.adapters.replay.results import Results, Scores
from viewkeel.config import Settings, load_settings
from viewkeel.model.types import NO_CLUSTER, ItemId

_SETTINGS = ("clusters", "granularity", "view_weights", "method", "seed", "batch_size")


class Difference(msgspec.Struct):
    """`other` is the second replay's label, under the first one's ID for that cluster."""

    id: ItemId
    label: int
    other: int


class Comparison(msgspec.Struct):
    changes: dict[str, Any]
    scores: Scores | None
    differences: list[Difference]


def changed(settings: Settings, stream: str, changes: Mapping[str, Any]) -> Settings:
    """A name that is not a setting is an option of the method. No state is kept."""
    named = {name.replace("-", "_"): value for name, value in changes.items()}
    own = {name: named.pop(name) for name in _SETTINGS if name in named}
    spec = settings.spec_for(stream)
    # One method's options mean nothing to another.
    kept = spec.options if own.get("method", spec.method) == spec.method else {}
    flags = msgspec.structs.asdict(settings) | msgspec.structs.asdict(spec) | own
    return load_settings(
        None, {}, flags | {"options": kept | named, "streams": {}, "state_dir": None}
    )


def compare(first: Results, second: Results, changes: dict[str, Any]) -> Comparison:
    """IDs are arbitrary between runs, so clusters are first matched one to one."""
    theirs = dict(zip(second.ids, second.labels.tolist(), strict=True))
    ids, labels = first.ids, first.labels
    others = _renamed(np.array([theirs.get(id_, NO_CLUSTER) for id_ in ids]), labels)
    differing = np.flatnonzero(others != labels)
    differences = [Difference(ids[at], int(labels[at]), int(others[at])) for at in differing]
    return Comparison(changes, second.scores(), differences)


def _renamed(others: np.ndarray, labels: np.ndarray) -> np.ndarray:
    size = max(others.max(), labels.max()) + 1
    both = (others != NO_CLUSTER) & (labels != NO_CLUSTER)
    overlap = np.bincount(others[both] * size + labels[both], minlength=size * size)
    _, names = scipy.optimize.linear_sum_assignment(overlap.reshape(size, size), maximize=True)
    return np.append(names, NO_CLUSTER)[others]
