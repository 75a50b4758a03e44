"""What a consumer is told of a cluster."""

import numpy as np

from viewkeel.model.identity import register as registry
from viewkeel.model.linalg import group_sums, ranks_within, renumbered, unit_rows
from viewkeel.model.outcome import TYPICAL_ITEMS, ClusterSummary, Event, EventKind
from viewkeel.model.schema import Register
from viewkeel.model.types import ItemId


def announce(label: int, parent: int | None, points: np.ndarray, ids: list[ItemId]) -> Event:
    """The birth of a cluster with these rows, or its split from `parent`."""
    best = by_typicality(points, np.zeros(len(ids), np.int64))[:TYPICAL_ITEMS]
    kind: EventKind = "birth" if parent is None else "split"
    return Event(kind, label, parent, size=len(ids), examples=[ids[row] for row in best.tolist()])


def by_typicality(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows' numbers, with those nearest to their cluster's centre first."""
    if not len(labels):
        return labels
    groups = renumbered(labels)
    centres = unit_rows(group_sums(points, groups))
    return np.argsort(-np.einsum("ij,ij->i", points, centres[groups]), kind="stable")


def summaries(
    register: Register, step: int, ids: list[ItemId], labels: np.ndarray, order: np.ndarray
) -> list[ClusterSummary]:
    """`order` has the most typical of the rows first."""
    best = order[ranks_within(labels[order]) < TYPICAL_ITEMS]
    return [
        ClusterSummary(
            label=label,
            size=int(register.sizes[place]),
            age=step - int(register.born_step[place]),
            typical_ids=[ids[row] for row in best[labels[best] == label]],
            dormant=bool(register.dormant[place]),
        )
        for place, label in enumerate(register.ids.tolist())
    ]


def cluster_sizes(register: Register, labels: np.ndarray) -> dict[int, int]:
    """Every live cluster is listed, even with no row."""
    given = registry.count(register, labels)
    listed = np.flatnonzero(given | ~register.dormant)
    return dict(zip(register.ids[listed].tolist(), given[listed].tolist(), strict=True))
