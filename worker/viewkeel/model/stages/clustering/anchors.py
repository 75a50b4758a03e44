"""A few points for each cluster, so that a row is labelled by one product and a maximum."""

import msgspec
import numpy as np
from scipy import sparse

from viewkeel.model.stages.clustering.kmeans import averaging, group_means
from viewkeel.model.stages.linalg import TINY, row_chunks, squared_lengths
from viewkeel.model.stages.threads import one_blas_thread

ANCHORS = 400
MOST_PER_CLUSTER = 48
# Many clusters get more anchors, up to this number, but each of them this range at the least.
MANY_ANCHORS, FEWEST_PER_CLUSTER = 1_000, (2, 6)
ROUNDS = 3


class Match(msgspec.Struct):
    """For each row: its cluster's index, its anchor, the squared distance to that, and in [0, 1]
    how clearly the cluster won."""

    clusters: np.ndarray
    anchors: np.ndarray
    distances: np.ndarray
    margin: np.ndarray


@one_blas_thread()
def place_anchors(
    embedding: np.ndarray, clusters: np.ndarray, rng: np.random.Generator
) -> sparse.csr_array:
    """Anchors by rows: its product with any values of the rows gives the anchors' mean values.

    `clusters` numbers the rows' clusters from 0, without gaps. Every cluster has the same number
    of anchors, in one run; a small one repeats its own.
    """
    sizes = np.bincount(clusters)
    count, starts = len(sizes), np.cumsum(sizes) - sizes
    fewest = np.clip(MANY_ANCHORS // count, *FEWEST_PER_CLUSTER)
    each = int(np.clip(ANCHORS // count, fewest, MOST_PER_CLUSTER))
    # Lloyd's rounds within every cluster at once, from its first rows in a random order.
    order = np.lexsort((rng.random(len(clusters)), clusters))
    points = np.column_stack([embedding[order], np.ones(len(order), np.float32)])
    centres = points[starts[:, None] + np.arange(each) % sizes[:, None], :-1]
    for turn in range(ROUNDS + 1):
        rivals = with_offsets(centres.reshape(count * each, -1)).reshape(count, each, -1)
        runs = zip(np.split(points, starts[1:]), rivals, strict=True)
        cells = np.concatenate([(run @ own.T).argmax(axis=1) for run, own in runs])
        cells += clusters[order] * each
        slots = _filled_slots(cells, count, each)
        if turn < ROUNDS:
            centres = group_means(points, cells, count * each)[slots, :-1]
    return averaging(cells[np.argsort(order)], count * each).tocsr()[slots]


def _filled_slots(cells: np.ndarray, count: int, each: int) -> np.ndarray:
    """For each cluster, its cells that have rows, repeated to make up `each`."""
    filled = np.flatnonzero(np.bincount(cells))
    counts = np.bincount(filled // each, minlength=count)[:, None]
    return filled[np.cumsum(counts)[:, None] - counts + np.arange(each) % counts].ravel()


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
    distances = 2 * np.maximum(half - best, 0)
    margin = 1 - distances / np.maximum(2 * (half - second), TINY)
    return Match(anchors // each, anchors, distances, np.clip(margin, 0, 1))
