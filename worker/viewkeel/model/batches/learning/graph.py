"""Groups of rows on a graph of nearest neighbours: how distinct they are, and which to merge."""

import numpy as np
from scipy import sparse

from viewkeel.model.stages.clustering.kmeans import group_means
from viewkeel.model.stages.linalg import TINY, distance_factors, renumbered, row_chunks, sample_rows

LINKS = 6
# Links lead to at most this many remembered rows, and as many fresh ones.
TARGETS, TARGETS_PER_CLUSTER = 1_200, 8
# Two groups are one if either sends this share of its links to the other. That test is weak in
# few dimensions, so they are also one if their centres are within this many deviations: the
# halves of a normal cloud are 2.7 apart, and those of a uniform one 3.5.
LEAK = 0.1
DEVIATIONS = 3.5
# Pieces of one concept appear together, so the gap between two cohorts counts this many times.
UNRELATED = 4.0


def members(groups: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """Rows by groups."""
    return sparse.csr_array((weights, groups, np.arange(len(groups) + 1)))


class Grouping:
    """The first `old` rows are remembered ones, and the rest fresh."""

    def __init__(
        self, points: np.ndarray, labels: np.ndarray, old: int, rng: np.random.Generator
    ) -> None:
        self.points, self.groups = points, renumbered(labels)
        self.fresh = np.arange(len(points)) >= old
        each = max(TARGETS, TARGETS_PER_CLUSTER * self.count)
        fresh_targets = old + sample_rows(len(points) - old, each, rng)
        self.targets = np.append(sample_rows(old, each, rng), fresh_targets)
        self.links = _links(points, self.targets)

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def gaps(self, first: int = 0) -> np.ndarray:
        """How distinct each two groups are, of those from `first` on; below 1, they are one."""
        rows, count = np.flatnonzero(self.groups >= first), self.count
        groups, reached = self.groups[rows], self.links.indices.reshape(len(self.groups), -1)[rows]
        pairs = np.bincount(
            (groups[:, None] * count + self.groups[reached]).ravel(), None, count**2
        )
        leaks = pairs.reshape(count, count)[first:]
        leaks = leaks[:, first:] / leaks.sum(axis=1, keepdims=True)
        gaps = LEAK / (np.maximum(leaks, leaks.T) + TINY)
        deviations = _deviations(self.points[rows], groups - first, count - first)
        gaps = np.minimum(gaps, deviations / DEVIATIONS)
        np.fill_diagonal(gaps, np.inf)
        return gaps

    def merge_from(self, first: int, least_gap: float) -> None:
        """Merge the groups numbered from `first` among themselves, until they keep this gap."""
        while self.count > first + 1 and (gaps := self.gaps(first)).min() < least_gap:
            self._merge(first + np.array(np.unravel_index(gaps.argmin(), gaps.shape)))

    def merge_down(self, fewest: int, most: int, cohorts: np.ndarray) -> None:
        """Merge the closest groups down to `most`, and on to `fewest` while any are one.

        `cohorts` holds, for each row, the step at which its cluster appeared.
        """
        while self.count > fewest:
            cohort = cohorts[np.unique(self.groups, return_index=True)[1]]
            gaps = self.gaps() * np.where(cohort == cohort[:, None], 1, UNRELATED)
            if self.count <= most and gaps.min() >= 1:
                return
            self._merge(np.array(np.unravel_index(gaps.argmin(), gaps.shape)))

    def _merge(self, pair: np.ndarray) -> None:
        self.groups = renumbered(np.where(self.groups == pair.max(), pair.min(), self.groups))


def _links(points: np.ndarray, targets: np.ndarray) -> sparse.csr_array:
    """Rows by rows: each links to its nearest others among `targets`, with weights of sum 1."""
    rows, links = len(points), min(LINKS, len(targets) - 1)
    nearest = np.empty((rows, links), np.int64)
    left, right = distance_factors(points)
    right = right[targets].T
    for chunk in row_chunks(rows, len(targets)):
        distances = left[chunk] @ right
        own = np.flatnonzero((targets >= chunk.start) & (targets < chunk.stop))
        distances[targets[own] - chunk.start, own] = np.inf
        # For so few links, repeated minima are several times quicker than a partition.
        for link in range(links):
            found = distances.argmin(axis=1)
            nearest[chunk, link] = targets[found]
            distances[np.arange(len(found)), found] = np.inf
    weights = np.full(nearest.size, 1 / links, np.float32)
    return sparse.csr_array((weights, nearest.ravel(), np.arange(rows + 1) * links), (rows, rows))


def _deviations(points: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The distance between each two centres, in deviations along the line through both."""
    along = points @ group_means(points, groups, count).T
    along = np.take_along_axis(along, groups[:, None], axis=1) - along
    means = group_means(along, groups, count)
    variances = group_means((along - means[groups]) ** 2, groups, count)
    return (means + means.T) / np.sqrt((variances + variances.T) / 2 + TINY)
