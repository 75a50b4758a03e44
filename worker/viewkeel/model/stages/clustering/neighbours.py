"""Finds each row's nearest others, looking only as far around it as the data calls for."""

from collections.abc import Iterator

import numpy as np

from viewkeel.model.stages.clustering.kmeans import lloyd
from viewkeel.model.stages.linalg import distance_factors, row_chunks, squared_distances

# Up to this many rows, all are compared with all.
EXACT_ROWS = 1_400
# Past that, rows are cut into cells of about this size, and compared with those around the cell.
CELL_ROWS, CELL_ROUNDS = 150, 2
FEWEST_OUTSIDE = 300
# The search goes far enough to find this share of the true neighbours of so many trial rows.
RECALL, TRIAL_ROWS = 0.97, 100
LEAST_GAP = 1e-9


def nearest_neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` nearest other rows, nearest first, and their squared distances.

    Where one is missed, the next nearest stands in.
    """
    left, right = distance_factors(points)
    rows = np.arange(len(points), dtype=np.int32)
    # Positive floats sort as their bits do. With the row's number in the lowest bits, a plain
    # partition does the work of `argpartition` several times faster.
    mask = (1 << len(points).bit_length()) - 1
    nearest = np.empty((len(points), count), np.int32)

    def search(inside: np.ndarray, outside: np.ndarray) -> None:
        candidates = np.concatenate([inside, outside])
        others = right[candidates].T
        for chunk in row_chunks(len(inside), len(candidates)):
            distances = left[inside[chunk]] @ others
            np.fill_diagonal(distances[:, chunk], np.inf)
            keys = distances.view(np.int32)
            keys &= ~mask
            keys |= candidates
            keys.partition(count - 1, axis=1)
            nearest[inside[chunk]] = keys[:, :count]

    tried = rows % (1 if len(rows) <= EXACT_ROWS else len(rows) // TRIAL_ROWS) == 0
    search(rows[tried], rows[~tried])
    if not tried.all():
        for inside, outside in _cells(points, rows[tried], nearest[tried] & mask):
            search(rows[inside], rows[outside])
    nearest.sort(axis=1)
    return nearest & mask, np.maximum((nearest & ~mask).view(np.float32), 0)


def _cells(
    points: np.ndarray, tried: np.ndarray, neighbours: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each cell's rows and those around it, given the true `neighbours` of some rows."""
    centres = lloyd(points, points[::CELL_ROWS], CELL_ROUNDS)[0]
    to_border = squared_distances(centres, points)
    cells = to_border.argmin(axis=0)
    to_border -= to_border.min(axis=0)
    to_border /= np.sqrt(squared_distances(centres, centres) + LEAST_GAP)[:, cells]
    reach = np.quantile(to_border[cells[tried, None], neighbours], RECALL)
    for cell, distances in enumerate(to_border):
        outside = np.flatnonzero(cells != cell)
        wanted = max(FEWEST_OUTSIDE, int(np.count_nonzero(distances[outside] <= reach)))
        if wanted < len(outside):
            outside = outside[np.argpartition(distances[outside], wanted)[:wanted]]
        yield np.flatnonzero(cells == cell), outside
