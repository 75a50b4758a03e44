"""The record of every ID that a stream has given."""

from functools import partial

import msgspec
import numpy as np

from viewkeel.model.identity.overlap import continues, heirs, overlap_table
from viewkeel.model.outcome import Event
from viewkeel.model.types import NO_CLUSTER

LIVE, RETIRED = 0, 2
# A cluster that holds this share of the items that bore an ID may always inherit it.
INHERITED_SHARE = 0.25


class Alignment(msgspec.Struct, kw_only=True):
    # The ID of each item.
    labels: np.ndarray
    events: list[Event]
    # Of the items labelled both before and now: the share whose ID held or was merged as
    # announced, and the number and share whose ID is another.
    quality: float
    changed: int
    churn: float


class Register(msgspec.Struct):
    """Its arrays are indexed by ID. IDs count up from 0 and none is given twice."""

    born: np.ndarray = msgspec.field(default_factory=partial(np.zeros, 0, np.int64))
    status: np.ndarray = msgspec.field(default_factory=partial(np.zeros, 0, np.int8))

    @property
    def known(self) -> np.ndarray:
        """The IDs that are not retired."""
        return np.flatnonzero(self.status != RETIRED)

    def age(self, label: int, step: int) -> int:
        return step - int(self.born[label])

    def align(self, before: np.ndarray, found: np.ndarray, step: int) -> Alignment:
        """Give an ID to each found cluster, numbered from 0 without gaps.

        `before` and `found` have an entry for each item, -1 where it has none. A cluster that
        continues no ID is born or split off; an ID that no cluster continues is merged into the
        one that took most of its items. IDs are matched one to one however little
        they share, so that an unchanged count raises no event unless new items bring a cluster.
        """
        sizes = np.bincount(found + 1)[1:]
        table = overlap_table(before, found, len(self.born), len(sizes))
        known = self.known
        ids = np.append(known, NO_CLUSTER)[_heirs(table[:, known], sizes)]
        events = self._name_new(ids, table, sizes, step)
        merged = [int(label) for label in np.setdiff1d(known, ids) if table[:, label].any()]
        events += [self._merge(label, int(ids[table[:, label].argmax()])) for label in merged]

        labels = np.append(ids, NO_CLUSTER)[found]
        compared = max(int(table.sum()), 1)
        changed = int(((labels != before) & (before != NO_CLUSTER) & (found != NO_CLUSTER)).sum())
        announced = sum(int(table[:, label].max()) for label in merged)
        return Alignment(
            labels=labels,
            events=events,
            quality=1 - (changed - announced) / compared,
            changed=changed,
            churn=changed / compared,
        )

    def _name_new(
        self, ids: np.ndarray, table: np.ndarray, sizes: np.ndarray, step: int
    ) -> list[Event]:
        """Fill the gaps in `ids` with new IDs."""
        new = np.flatnonzero(ids == NO_CLUSTER)
        ids[new] = len(self.born) + np.arange(len(new))
        self.born = np.append(self.born, np.full(len(new), step))
        self.status = np.append(self.status, np.full(len(new), LIVE, np.int8))
        return [
            Event("split", int(ids[cluster]), int(table[cluster].argmax()))
            if 2 * table[cluster].max(initial=0) > sizes[cluster]
            else Event("birth", int(ids[cluster]))
            for cluster in new
        ]

    def _merge(self, label: int, into: int) -> Event:
        self.status[label] = RETIRED
        return Event("merge", label, into)


def _heirs(table: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Nothing is forced on an ID with no items left, or on a cluster of mainly new ones."""
    familiar = table.sum(axis=1) / sizes >= INHERITED_SHARE * table.sum() / max(sizes.sum(), 1)
    forced = familiar[:, None] & table.any(axis=0)
    return heirs(table, continues(table, INHERITED_SHARE) | forced)
