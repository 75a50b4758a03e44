"""Chooses the level of a hierarchy, and so the number of clusters."""

import numpy as np
from scipy import sparse

from viewkeel.model import parameters as tuned
from viewkeel.model.clustering.hierarchy import Hierarchy
from viewkeel.model.linalg import TINY, group_sums, membership, squared_lengths

# Rows enough for a silhouette, and the counts that are tried.
_SAMPLE_ROWS, _LEVELS = 1_500, 48


def best_count(
    hierarchy: Hierarchy,
    points: np.ndarray,
    smooth: np.ndarray,
    graph: sparse.csr_array,
    counts: range,
    price: float,
    present: int,
    inertia: float,
) -> int:
    """One of `counts`. `price` is that of a cluster, and `present` the count so far, or 0."""
    pieces, sizes = hierarchy.pieces, np.bincount(hierarchy.pieces)
    members = membership(pieces)
    links, smooth_sums = (members @ graph @ members.T).tocoo(), group_sums(smooth, pieces)
    sample = slice(None, None, len(points) // _SAMPLE_ROWS + 1)
    cosines = group_sums(points, pieces) @ points[sample].T

    def merit(count: int) -> tuple[float, float, int]:
        groups = hierarchy.level(count)
        rows = np.bincount(groups, sizes)
        silhouette = _silhouette(group_sums(cosines, groups), rows, groups[pieces[sample]])
        error = 1 - (squared_lengths(group_sums(smooth_sums, groups)) / rows).sum() / len(points)
        value = silhouette + tuned.MODULARITY_WEIGHT * np.log(max(_modularity(links, groups), 0.01))
        value -= tuned.ERROR_WEIGHT * np.log(error + 0.01) + price * np.log(count)
        if present:
            value -= inertia * tuned.CHANGE_PRICE * (abs(np.log(count / present)) + tuned.CHANGE_STEP * (count != present))
        return value, silhouette, count

    low, high = max(counts[0], 2), min(counts[-1], hierarchy.size)
    if low >= high:
        return min(low, counts[-1])
    tried = np.r_[np.geomspace(2, hierarchy.size, _LEVELS), present + np.arange(-2, 3)]
    _, silhouette, count = max(map(merit, np.unique(np.rint(tried).clip(low, high)).astype(int)))
    return int(count) if silhouette >= tuned.LEAST_SILHOUETTE else counts[0]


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
