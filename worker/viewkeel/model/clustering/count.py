"""Chooses the level of a hierarchy, and so the number of clusters."""

import numpy as np
from scipy import sparse

from viewkeel.model import parameters as tuned
from viewkeel.model.clustering.hierarchy import Hierarchy
from viewkeel.model.linalg import TINY, group_sums, membership

# Rows enough for a silhouette, and the counts that are tried.
_SAMPLE_ROWS, _LEVELS = 1_500, 48


class Levels:
    """Scores the levels from sums over the hierarchy's pieces, so that each costs little."""

    def __init__(
        self, hierarchy: Hierarchy, points: np.ndarray, smooth: np.ndarray, graph: sparse.csr_array
    ) -> None:
        self._hierarchy, members = hierarchy, membership(hierarchy.pieces)
        self._sizes, self._links = (
            np.bincount(hierarchy.pieces),
            (members @ graph @ members.T).tocoo(),
        )
        sample = slice(None, None, len(points) // _SAMPLE_ROWS + 1)
        self._sampled_pieces = hierarchy.pieces[sample]
        self._cosines = [(members @ space) @ space[sample].T for space in (points, smooth)]

    def best(self, counts: range, price: float, present: int, change_price: float) -> int:
        """One of `counts`. `price` is that of a cluster, and `present` the count so far."""
        low, high = max(counts[0], 2), min(counts[-1], self._hierarchy.size)
        if low >= high:
            return min(low, counts[-1])
        tried = np.r_[np.geomspace(2, self._hierarchy.size, _LEVELS), present + np.arange(-2, 3)]
        tried = np.unique(np.rint(tried).clip(low, high)).astype(int)
        merits, silhouettes = np.array([self._score(count) for count in tried]).T
        change = np.abs(np.log(tried / max(present, 1))) + tuned.LEAST_CHANGE * (tried != present)
        best = (merits - price * np.log(tried) - change_price * change).argmax()
        return int(tried[best]) if silhouettes[best] >= tuned.LEAST_SILHOUETTE else counts[0]

    def _score(self, count: int) -> tuple[float, float]:
        """A level's merit, and its silhouette on the points as they are."""
        groups = self._hierarchy.level(count)
        sizes, sampled = np.bincount(groups, self._sizes), groups[self._sampled_pieces]
        plain, smooth = (_silhouette(group_sums(c, groups), sizes, sampled) for c in self._cosines)
        merit = plain + tuned.SMOOTH_SILHOUETTE * (smooth - plain)
        merit += tuned.MODULARITY_WEIGHT * np.log(max(_modularity(self._links, groups), 0.01))
        return merit + tuned.SMALL_SAMPLE * count / sizes.sum(), plain


def _silhouette(cosines: np.ndarray, sizes: np.ndarray, groups: np.ndarray) -> float:
    """Rousseeuw's score, from each row's cosines (columns) summed over each group (rows)."""
    own, others = (groups, np.arange(len(groups))), sizes[groups] - 1
    within = 1 - (cosines[own] - 1) / np.maximum(others, 1)
    cosines[own] = -np.inf
    between = 1 - (cosines / sizes[:, None].astype(np.float32)).max(axis=0)
    return float(np.mean((between - within) / (np.maximum(between, within) + TINY) * (others > 0)))


def _modularity(links: sparse.coo_array, groups: np.ndarray) -> float:
    """The share of the links that stay within a group, less what chance would give (Newman)."""
    shares = links.data / links.data.sum()
    volumes = np.bincount(groups[links.row], shares)
    return float(shares @ (groups[links.row] == groups[links.col]) - volumes @ volumes)
