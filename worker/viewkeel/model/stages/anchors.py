"""A few points for each cluster, so that a row is labelled by one product and a maximum."""

import msgspec
import numpy as np
from scipy import sparse

from viewkeel.model.stages.kmeans import averaging, lloyd, nearest_centre
from viewkeel.model.stages.linalg import TINY, row_chunks, sample_rows, squared_lengths
from viewkeel.model.stages.threads import one_blas_thread

ANCHORS = 400
FEWEST_PER_CLUSTER, MOST_PER_CLUSTER = 6, 48
ROUNDS = 3


class Match(msgspec.Struct):
    """For each row: its cluster's index, its anchor, and in [0, 1] how clearly that cluster won."""

    clusters: np.ndarray
    anchors: np.ndarray
    margin: np.ndarray


@one_blas_thread()
def place_anchors(
    embedding: np.ndarray, clusters: np.ndarray, rng: np.random.Generator
) -> sparse.csr_array:
    """Anchors by rows: its product with any values of the rows gives the anchors' mean values.

    `clusters` numbers the rows' clusters from 0, without gaps. Every cluster has the same number
    of anchors, in one run; a small one repeats its own.
    """
    count = int(clusters.max()) + 1
    each = int(np.clip(ANCHORS // count, FEWEST_PER_CLUSTER, MOST_PER_CLUSTER))
    cells, slots = np.empty(len(clusters), np.int64), []
    for cluster in range(count):
        rows = np.flatnonzero(clusters == cluster)
        points = embedding[rows]
        centres = lloyd(points, points[sample_rows(len(rows), each, rng)], ROUNDS)[0]
        cells[rows] = cluster * each + nearest_centre(points, centres)
        slots.append(np.resize(np.unique(cells[rows]), each))
    return averaging(cells, count * each).tocsr()[np.concatenate(slots)]


def with_offsets(points: np.ndarray) -> np.ndarray:
    """Each point, and then minus half its squared length."""
    return np.column_stack([points, -squared_lengths(points) / 2])


def match_anchors(embedding: np.ndarray, points: np.ndarray, clusters: int) -> Match:
    """`points` are the anchors, `with_offsets`."""
    rows, each = len(embedding), len(points) // clusters
    anchors, best, second = np.empty(rows, np.int64), *np.empty((2, rows), np.float32)
    padded = np.ones((rows, points.shape[1]), np.float32)
    padded[:, :-1] = embedding
    for chunk in row_chunks(rows, len(points)):
        closeness = padded[chunk] @ points.T
        each_row = np.arange(len(closeness))
        anchors[chunk] = nearest = closeness.argmax(axis=1)
        best[chunk] = closeness[each_row, nearest]
        closeness.reshape(-1, clusters, each)[each_row, nearest // each] = -np.inf
        # On short rows numpy's argmax is much quicker than its max.
        second[chunk] = closeness[each_row, closeness.argmax(axis=1)]
    half = squared_lengths(embedding) / 2
    margin = 1 - np.maximum(half - best, 0) / np.maximum(half - second, TINY)
    return Match(anchors // each, anchors, np.clip(margin, 0, 1))
