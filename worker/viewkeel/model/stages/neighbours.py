"""Finds each row's nearest others, looking only at the rows around it."""

from collections.abc import Iterator

import numpy as np

from viewkeel.model.stages.kmeans import lloyd
from viewkeel.model.stages.linalg import distance_factors, row_chunks, squared_distances

# Rows are cut into cells of about this size. Those of a cell are compared with this many rows,
# or this share of all if that is more.
CELL_ROWS, CELL_ROUNDS = 150, 2
CANDIDATES, CANDIDATE_SHARE = 800, 0.25
# Up to this many rows, cells save nothing.
EXACT_ROWS = 1_400
LEAST_GAP = 1e-9


def nearest_neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` nearest other rows, nearest first, and their squared distances.

    Past `EXACT_ROWS`, a few are missed and the next nearest stand in.
    """
    left, right = distance_factors(points)
    # Positive floats sort as their bits do. With the row's number in the lowest bits, a plain
    # partition does the work of `argpartition` several times faster.
    mask = (1 << len(points).bit_length()) - 1
    nearest = np.empty((len(points), count), np.int32)
    for cell, candidates in _cells(points):
        others = right[candidates].T
        for chunk in row_chunks(len(cell), len(candidates)):
            distances = left[cell[chunk]] @ others
            np.fill_diagonal(distances[:, chunk], np.inf)
            keys = distances.view(np.int32)
            keys &= ~mask
            keys |= candidates
            keys.partition(count - 1, axis=1)
            nearest[cell[chunk]] = keys[:, :count]
    nearest.sort(axis=1)
    return nearest & mask, np.maximum((nearest & ~mask).view(np.float32), 0)


def _cells(points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each cell's rows; and those again, followed by the rows nearest to the cell's border."""
    rows = np.arange(len(points), dtype=np.int32)
    if len(rows) <= EXACT_ROWS:
        yield rows, rows
        return
    centres = lloyd(points, points[::CELL_ROWS], CELL_ROUNDS)[0]
    distances = squared_distances(centres, points)
    cells = distances.argmin(axis=0)
    distances -= distances.min(axis=0)
    distances /= np.sqrt(squared_distances(centres, centres) + LEAST_GAP)[:, cells]
    for number, to_border in enumerate(distances):
        cell, outside = rows[cells == number], rows[cells != number]
        wanted = max(CANDIDATES, int(CANDIDATE_SHARE * len(rows)), 2 * len(cell)) - len(cell)
        if wanted < len(outside):
            outside = outside[np.argpartition(to_border[outside], wanted)[:wanted]]
        yield cell, np.concatenate([cell, outside])
