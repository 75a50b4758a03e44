"""Decides which rows of a review belong together, and under which IDs."""

import msgspec
import numpy as np

from viewkeel import limits
from viewkeel.model.batches.census import QUIET
from viewkeel.model.batches.learning.graph import Grouping
from viewkeel.model.batches.learning.novelty import add_concepts
from viewkeel.model.batches.learning.recall import Case
from viewkeel.model.batches.options import BatchOptions
from viewkeel.model.identity import Alignment, Register
from viewkeel.model.spec import ClusterCount
from viewkeel.model.stages.clustering.readout import read_out
from viewkeel.model.stages.linalg import renumbered
from viewkeel.model.types import NO_CLUSTER

# A free count is estimated again only while it rests on fewer rows than this, and changed only
# if the estimates differ by more than this share.
COUNTING_ROWS, COUNTING_PER_CLUSTER = 2_000, 12
RECOUNT = 0.15
# The share of the clusters that the fresh rows must show for the stream to count as whole.
NEARLY_ALL = 0.8
# Fresh rows say little of the whole if one cluster has more than this share of them.
LOPSIDED = 0.75


class Partitioner(msgspec.Struct, kw_only=True):
    clusters: ClusterCount
    options: BatchOptions
    register: Register
    rng: np.random.Generator
    step: int
    # Whether the items may be grouped afresh. If not, each keeps its label.
    is_open: bool
    # The rows since the last upheaval that the present clusters rest on.
    settled_rows: int
    # Whether the fresh rows have shown signs of something new.
    is_suspicious: bool

    def label(self, case: Case, embedding: np.ndarray) -> tuple[Alignment, np.ndarray]:
        """The rows' IDs, and a mask of the rows that belong to new concepts."""
        before, newborn = case.sample.labels, np.zeros(len(embedding), bool)
        may_grow = self.options.births and len(self.register.known) < limits.CLUSTERS
        if case.old and self.is_suspicious and may_grow and not case.explained:
            grouping = Grouping(embedding, before, case.old, self.rng)
            newborn = add_concepts(
                grouping, case.strangeness, self.rng, self.options, free=self.clusters == "auto"
            )
        if newborn.any():
            cohorts = np.where(newborn, self.step, self.register.born[before])
            self._make_room(grouping, cohorts, self._absent(case, grouping, newborn))
            found, before = grouping.groups, np.where(newborn, NO_CLUSTER, before)
        elif not case.old:
            found, before = self._solve(embedding, self.clusters), np.full_like(before, NO_CLUSTER)
        else:
            found = self._regroup(case, embedding) if self.is_open else renumbered(before)

        forced = case.old > 0 and self._is_refining and not newborn.any()
        alignment = self.register.align(before, found, self.step, forced=forced)
        alignment.changed = int((alignment.labels != before)[: case.old].sum())
        alignment.churn = alignment.changed / max(case.old, 1)
        return alignment, newborn

    @property
    def _is_refining(self) -> bool:
        """Whether the stream has shown nothing new since its first clusters were found."""
        return bool(np.ptp(self.register.born) == 0)

    def _absent(self, case: Case, grouping: Grouping, newborn: np.ndarray) -> int:
        """The dormant clusters or, where most of the stream has been replaced, all that ceased."""
        ids = np.unique(case.sample.labels)
        if 2 * len(np.unique(grouping.groups[newborn])) > len(ids):
            return grouping.count - len(_shown(grouping.groups, int(newborn.argmax())))
        return int(self.register.dormant[ids].sum())

    def _regroup(self, case: Case, embedding: np.ndarray) -> np.ndarray:
        """Solve again, provided that the fresh rows show most of the clusters."""
        groups = renumbered(case.sample.labels)
        count, shown = int(groups.max()) + 1, _shown(groups, case.old)
        lopsided = np.bincount(groups[case.old :], minlength=1).max() > LOPSIDED * case.fresh
        if not self._is_refining and (lopsided or len(shown) < count / 2):
            return groups
        if self.clusters == "auto":
            return self._recount(embedding, groups)
        if count <= self.clusters or len(shown) >= NEARLY_ALL * count:
            return self._solve(embedding, self.clusters, groups)
        # The absent clusters may be gone for good, so the others get the whole count at first.
        rows = np.isin(groups, shown)
        groups[rows] = count + self._solve(embedding[rows], self.clusters, groups[rows])
        grouping = Grouping(embedding, groups, case.old, self.rng)
        self._make_room(grouping, rows, count - len(shown))
        return grouping.groups

    def _recount(self, embedding: np.ndarray, groups: np.ndarray) -> np.ndarray:
        count = int(groups.max()) + 1
        if self.settled_rows < max(COUNTING_ROWS, COUNTING_PER_CLUSTER * count):
            found = self._solve(embedding, "auto", groups)
            more = found.max() + 1 - count
            # Concepts that were seen to be born are not merged on a mere estimate.
            if more == 0 or (abs(more) if self._is_refining else more) > RECOUNT * count:
                return found
        return self._solve(embedding, count, groups)

    def _solve(
        self, embedding: np.ndarray, count: ClusterCount, warm: np.ndarray | None = None
    ) -> np.ndarray:
        return read_out(embedding, count, self.rng, self.options, warm)

    def _make_room(self, grouping: Grouping, cohorts: np.ndarray, absent: int) -> None:
        """Keep to a fixed count, though distinct clusters need not make room for absent ones."""
        if self.clusters != "auto":
            grouping.merge_down(self.clusters, self.clusters + absent, cohorts)


def _shown(groups: np.ndarray, start: int) -> np.ndarray:
    """The groups that have more than a stray few of the rows from `start` on."""
    sizes = np.bincount(groups[start:], minlength=groups.max() + 1)
    return np.flatnonzero(sizes >= QUIET * sizes.mean())
