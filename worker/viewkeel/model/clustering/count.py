"""Chooses the level of a hierarchy, and so the number of clusters."""

import numpy as np
from scipy import sparse

from viewkeel.model import parameters as tuned
from viewkeel.model.clustering.hierarchy import Hierarchy
from viewkeel.model.linalg import TINY, group_sums, membership

# Rows enough for a silhouette, how many counts are tried first, and the search around the best.
_SAMPLE_ROWS, _LEVELS, _WIDEST_GAPS, _FINER_STEPS = 1_500, 24, 3, (0.07, 0.02, 0)


class Levels:
    """Scores the levels from sums over the hierarchy's pieces, so that each costs little."""

    def __init__(
        self, hierarchy: Hierarchy, points: np.ndarray, graph: sparse.csr_array, gaps: np.ndarray
    ) -> None:
        """`gaps` are those in the graph's spectrum after one mode, after two, and so on."""
        self._gaps, self._dimensions = np.r_[gaps, 1], _dimensions(points)
        members = membership(hierarchy.pieces)
        sample = slice(None, None, len(points) // _SAMPLE_ROWS + 1)
        self._hierarchy, self._sizes = hierarchy, np.bincount(hierarchy.pieces)
        self._links = (members @ graph @ members.T).tocoo()
        self._sampled_pieces = hierarchy.pieces[sample]
        self._cosines = (members @ points) @ points[sample].T

    def best(
        self, counts: range, target: int, grain: tuned.Grain, present: int, pull: float
    ) -> int:
        """One of `counts`. It takes a clear gain to stay under `target` or to leave `present`."""
        low, high = max(counts[0], 2), min(counts[-1], self._hierarchy.size)
        if low >= high:
            return min(low, counts[-1])

        scarcity = np.log(max(tuned.EXEMPLARS / self._sizes.sum(), 1))
        price = grain.price + tuned.SCARCITY_PRICE * scarcity

        def best_of(tried: np.ndarray) -> tuple[int, float]:
            tried = np.unique(np.rint(tried).clip(low, high)).astype(int)
            silhouettes, modularities = np.array([self._scores(count) for count in tried]).T
            logs = np.log(tried)
            merits = np.log(modularities.clip(0.01)) - price * logs
            merits += self._dimensions**0.5 * silhouettes * (grain.compactness + grain.tilt * logs)
            merits += tuned.GAP_WEIGHT * np.log(self._gaps.take(tried - 1, mode="clip"))
            change = np.abs(logs - np.log(present or 1)) + tuned.LEAST_CHANGE * (tried != present)
            merits -= tuned.CHANGE_PRICE * pull * change + tuned.SHORTFALL_PRICE * (tried < target)
            return int(tried[merits.argmax()]), silhouettes[merits.argmax()]

        widest = np.argsort(-self._gaps)[:_WIDEST_GAPS] + 1
        count, _ = best_of(np.r_[np.geomspace(2, high, _LEVELS), widest, present, target])
        for step in _FINER_STEPS:
            steps = np.arange(-2, 3) * max(step * count, 1)
            count, silhouette = best_of(np.r_[count + steps, present])
        return count if silhouette >= tuned.LEAST_SILHOUETTE else counts[0]

    def _scores(self, count: int) -> tuple[float, float]:
        groups = self._hierarchy.level(count)
        sizes, sampled = np.bincount(groups, self._sizes), groups[self._sampled_pieces]
        silhouette = _silhouette(group_sums(self._cosines, groups), sizes, sampled)
        return silhouette, _modularity(self._links, groups)


def _dimensions(points: np.ndarray) -> float:
    """How many the points fill: the participation ratio of their covariance."""
    centred = points - points.mean(axis=0)
    scatter = centred.T @ centred
    return float(np.trace(scatter) ** 2 / (np.square(scatter).sum() + TINY))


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
