"""Finds new concepts among fresh rows, and merges clusters that are not distinct."""

import numpy as np

from viewkeel.model.batches.norms import STRANGE
from viewkeel.model.stages.kmeans import group_means, lloyd, nearest_centre, seed_centres
from viewkeel.model.stages.linalg import TINY

BIRTH_ROWS = 10
MOST_SEEDS = 32
# A new concept holds at most this share of the remembered rows that chance would put there.
REMEMBERED_SHARE = 0.2
# The halves of one normal cloud are 2.7 deviations apart, and those of a uniform one 3.5.
DISTINCT = 4.0


def find_newborn(
    points: np.ndarray, clusters: np.ndarray, strangeness: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each row, the number of its new concept, or -1.

    The last rows are fresh, and have a `strangeness`; `clusters` holds their nearest ones. Seeds
    among the strange rows compete with the present clusters. One that wins many strange rows but
    hardly any remembered ones has found something new: mere drift would take both.
    """
    clusters = np.unique(clusters, return_inverse=True)[1]
    old, count = len(points) - len(strangeness), int(clusters.max()) + 1
    strange = points[old:][strangeness > STRANGE]
    newborn = np.full(len(points), -1)
    if len(strange) < BIRTH_ROWS:
        return newborn
    seeds = seed_centres(strange, min(len(strange) // (2 * BIRTH_ROWS) + 2, MOST_SEEDS), rng)
    present = group_means(points[:old], clusters[:old], count)
    centres = lloyd(points, np.vstack([present, lloyd(strange, seeds)[0]]), rounds=5)[0]
    groups = nearest_centre(points, centres)

    def total(rows: slice, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(groups[rows], weights, len(centres))

    before, fresh = slice(old), slice(old, None)
    ratio = np.bincount(clusters[before], minlength=count) / np.maximum(
        np.bincount(clusters[fresh], minlength=count), 1
    )
    expected = total(fresh, ratio[clusters[fresh]])
    is_new = (
        (total(fresh) >= BIRTH_ROWS)
        & (total(fresh, strangeness > STRANGE) > total(fresh) / 2)
        & (total(before) + 1 < REMEMBERED_SHARE * expected)
    )
    rows = old + np.flatnonzero(is_new[groups[fresh]])
    if len(rows):
        newborn[rows] = merge_alike(points[rows], groups[rows], 1, len(centres))
    return newborn


def merge_alike(points: np.ndarray, groups: np.ndarray, fewest: int, most: int) -> np.ndarray:
    """Merge the closest groups down to `most`, and on to `fewest` while any are not distinct."""
    while True:
        groups = np.unique(groups, return_inverse=True)[1]
        gaps = separations(points, groups)
        if len(gaps) <= fewest or (len(gaps) <= most and gaps.min() >= DISTINCT):
            return groups
        one, other = np.unravel_index(gaps.argmin(), gaps.shape)
        groups[groups == other] = one


def separations(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The distance between each two groups' centres, in deviations along the line through both."""
    count = int(groups.max()) + 1
    along = points @ group_means(points, groups, count).T
    along = np.take_along_axis(along, groups[:, None], axis=1) - along
    means = group_means(along, groups, count)
    variances = group_means((along - means[groups]) ** 2, groups, count)
    gaps = (means + means.T) / np.sqrt((variances + variances.T) / 2 + TINY)
    np.fill_diagonal(gaps, np.inf)
    return gaps
