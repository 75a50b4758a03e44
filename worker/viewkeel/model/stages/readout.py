"""Reads clusters out of an embedding: k-means on the slow modes of a neighbour graph."""

import numpy as np

from viewkeel.model.spec import ClusterCount
from viewkeel.model.stages.count import count_clusters
from viewkeel.model.stages.graph import leading_modes, neighbour_graph
from viewkeel.model.stages.kmeans import group_means, lloyd, nearest_centre, seed_centres
from viewkeel.model.stages.linalg import unit_rows
from viewkeel.model.stages.options import StageOptions

# A row is linked to this many neighbours for each root of the rows in a cluster.
NEIGHBOURS_PER_ROOT = 2.5
MOST_NEIGHBOURS = 30
# Past this count the eigenvectors would cost too much, and k-means takes the embedding itself.
MOST_GRAPH_CLUSTERS = 256
MOST_EXTRA_MODES = 50
# The walk runs until the last cluster's mode has faded to this.
LAST_MODE_WEIGHT = 0.5
# A little of the embedding tells apart the parts of a graph that no link joins.
EMBEDDING_WEIGHT = 0.2
EMBEDDING_COLUMNS = 8
SLOWEST = 0.9995
RESTARTS = 8
# A fresh start must have at most this share of the warm start's error to replace it.
FRESH_ERROR = 0.97


def read_out(
    embedding: np.ndarray,
    clusters: ClusterCount,
    rng: np.random.Generator,
    options: StageOptions,
    warm: np.ndarray | None = None,
    *,
    fresh: bool = True,
) -> np.ndarray:
    """Each row's cluster, numbered from 0 without gaps; there are at most `clusters`.

    `warm` holds the rows' present labels (any integers; negative for none). The result that
    starts from them is kept unless `fresh` allows other starts and one is clearly better.
    """
    # Copies of a row would be each other's only neighbours.
    marks = np.einsum("ij,j->i", embedding, rng.standard_normal(embedding.shape[1]))
    _, distinct, copies = np.unique(marks, return_index=True, return_inverse=True)
    points, count = _coordinates(embedding[distinct], clusters, rng, options)

    starts = []
    if warm is not None and (warm >= 0).any():
        _, groups, sizes = np.unique(warm[warm >= 0], return_inverse=True, return_counts=True)
        given = group_means(points[copies[warm >= 0]], groups, len(sizes))
        centres, error = lloyd(
            points, seed_centres(points, count, rng, given[np.argsort(-sizes)[:count]])
        )
        starts.append((centres, FRESH_ERROR * error))
    if fresh or not starts:
        starts += [lloyd(points, seed_centres(points, count, rng)) for _ in range(RESTARTS)]
    centres = min(starts, key=lambda start: start[1])[0]
    return np.unique(nearest_centre(points, centres), return_inverse=True)[1][copies]


def _coordinates(
    points: np.ndarray, clusters: ClusterCount, rng: np.random.Generator, options: StageOptions
) -> tuple[np.ndarray, int]:
    """Where k-means should work, and on how many clusters."""
    if clusters != "auto":
        count = clusters
    elif len(points) < 20:
        count = 1
    else:
        graph = neighbour_graph(points, 10, mutual=True)
        count = count_clusters(leading_modes(graph, 130, rng)[0], len(points))
    if not options.graph or not 1 < count <= MOST_GRAPH_CLUSTERS or len(points) < 3 * count:
        return points, count
    neighbours = min(
        round(NEIGHBOURS_PER_ROOT * np.sqrt(len(points) / count)),
        MOST_NEIGHBOURS,
        len(points) // count,
    )
    graph = neighbour_graph(points, min(neighbours, len(points) - 1), mutual=options.mutual)
    values, modes = leading_modes(graph, count + min(2 * count, MOST_EXTRA_MODES), rng)
    steps = np.log(LAST_MODE_WEIGHT) / np.log(np.clip(values[count - 1], 0.01, SLOWEST))
    modes = unit_rows(modes * np.minimum(values, 1) ** float(steps))
    return np.hstack([modes, EMBEDDING_WEIGHT * points[:, :EMBEDDING_COLUMNS]]), count
