"""Reads clusters out of an embedding: k-means on the slow modes of a neighbour graph."""

import numpy as np

from viewkeel.model.spec import ClusterCount
from viewkeel.model.stages.count import count_clusters
from viewkeel.model.stages.graph import ROUNDING, leading_modes, neighbour_graph, walk_coordinates
from viewkeel.model.stages.kmeans import (
    best_centres,
    group_means,
    lloyd,
    nearest_centre,
    seed_centres,
)
from viewkeel.model.stages.linalg import unit_rows
from viewkeel.model.stages.options import StageOptions
from viewkeel.model.stages.threads import one_blas_thread

# A row is linked to this many neighbours for each root of the rows in a cluster.
NEIGHBOURS_PER_ROOT = 2.5
MOST_NEIGHBOURS = 30
# With more clusters, or fewer rows in each, k-means takes the embedding itself.
MOST_GRAPH_CLUSTERS = 256
FEWEST_ROWS_PER_CLUSTER = 3
MOST_EXTRA_MODES = 50
# Where the next mode fades this many times faster than the last cluster's, it and all later ones
# are dropped. They vary within a large cluster, which k-means would cut at a small one's cost.
DECISIVE_GAP = 2.0
# A little of the embedding tells apart the parts of a graph that no link joins.
EMBEDDING_WEIGHT = 0.2
EMBEDDING_COLUMNS = 8
# Restarts cost in proportion to the count, so they share a number of centres.
MOST_RESTARTS, RESTART_CENTRES = 8, 400
# A fresh start must have at most this share of the warm start's error to replace it.
FRESH_ERROR = 0.995


@one_blas_thread()
def read_out(
    embedding: np.ndarray,
    clusters: ClusterCount,
    rng: np.random.Generator,
    options: StageOptions,
    warm: np.ndarray | None = None,
) -> np.ndarray:
    """Each row's cluster, numbered from 0 without gaps; there are at most `clusters`.

    `warm` holds the rows' present labels (any integers; negative for none). The result that
    starts from them is kept unless a fresh start is clearly better.
    """
    # Copies of a row would be each other's only neighbours.
    marks = np.einsum("ij,j->i", embedding, rng.standard_normal(embedding.shape[1]))
    _, distinct, copies = np.unique(marks, return_index=True, return_inverse=True)
    points = embedding[distinct] - embedding.mean(axis=0)
    count = count_clusters(points, rng) if clusters == "auto" else clusters
    if options.graph and 1 < count <= min(
        MOST_GRAPH_CLUSTERS, len(points) // FEWEST_ROWS_PER_CLUSTER
    ):
        points = _graph_coordinates(points, count, rng, options)

    restarts = int(np.clip(RESTART_CENTRES // count, 1, MOST_RESTARTS))
    centres, error = best_centres(points, count, restarts, rng)
    if warm is not None and (warm >= 0).any():
        given = _largest_means(points[copies[warm >= 0]], warm[warm >= 0], count)
        warm_centres, warm_error = lloyd(points, seed_centres(points, count, rng, given))
        centres = centres if error < FRESH_ERROR * warm_error else warm_centres
    return np.unique(nearest_centre(points, centres), return_inverse=True)[1][copies]


def _graph_coordinates(
    points: np.ndarray, count: int, rng: np.random.Generator, options: StageOptions
) -> np.ndarray:
    size = len(points) // count
    neighbours = min(round(NEIGHBOURS_PER_ROOT * size**0.5), MOST_NEIGHBOURS, size)
    graph = neighbour_graph(points, neighbours, mutual=options.mutual)
    values, modes = leading_modes(graph, count + min(2 * count, MOST_EXTRA_MODES), rng)
    last, following = 1 + ROUNDING - values[[count - 1, min(count, len(values) - 1)]]
    if following > DECISIVE_GAP * last:
        return unit_rows(modes[:, :count])
    walk = walk_coordinates(values, modes, count)
    return np.hstack([walk, EMBEDDING_WEIGHT * points[:, :EMBEDDING_COLUMNS]])


def _largest_means(points: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return group_means(points, groups, len(sizes))[np.argsort(-sizes)[:count]]
