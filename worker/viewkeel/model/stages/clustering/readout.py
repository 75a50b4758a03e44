"""Reads clusters out of an embedding: k-means on the slow modes of a neighbour graph."""

import numpy as np

from viewkeel.model.spec import ClusterCount
from viewkeel.model.stages.clustering.count import (
    CLEAR_GAP,
    NEIGHBOURS,
    count_clusters,
    spectral_gaps,
)
from viewkeel.model.stages.clustering.directions import group_rows
from viewkeel.model.stages.clustering.graph import (
    ROUNDING,
    leading_modes,
    neighbour_graph,
    walk_coordinates,
)
from viewkeel.model.stages.clustering.neighbours import nearest_neighbours
from viewkeel.model.stages.clustering.votes import votes
from viewkeel.model.stages.linalg import renumbered, unit_rows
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
# With more clusters, one run errs in few places, and many runs would cost too much.
MOST_VOTED_CLUSTERS = 40


@one_blas_thread()
def read_out(
    embedding: np.ndarray,
    clusters: ClusterCount,
    rng: np.random.Generator,
    options: StageOptions,
    warm: np.ndarray | None = None,
) -> np.ndarray:
    """Each row's cluster, numbered from 0 without gaps; there are at most `clusters`.

    `warm` holds the rows' present labels (-1 for none). The result that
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
        points = unit_rows(_graph_coordinates(points, count, rng, options))
    else:
        points = unit_rows(embedding[distinct])
    if warm is not None:
        warm = warm[distinct]
        warm[warm >= 0] = renumbered(warm[warm >= 0])
    if count <= MOST_VOTED_CLUSTERS:
        points = votes(points, count, rng)
    return group_rows(points, count, rng, warm)[copies]


def _graph_coordinates(
    points: np.ndarray, count: int, rng: np.random.Generator, options: StageOptions
) -> np.ndarray:
    size = len(points) // count
    neighbours = min(round(NEIGHBOURS_PER_ROOT * size**0.5), MOST_NEIGHBOURS, size)
    nearest, distances = nearest_neighbours(points, neighbours)
    # A cluster with fewer rows than each has links stands apart only on a sparser graph.
    if neighbours > NEIGHBOURS:
        few = np.s_[:, :NEIGHBOURS]
        graph = neighbour_graph(nearest[few], distances[few], mutual=options.mutual)
        values, modes = leading_modes(graph, count + 1, rng)
        if spectral_gaps(values)[-1] > CLEAR_GAP:
            return modes[:, :count]
    graph = neighbour_graph(nearest, distances, mutual=options.mutual)
    values, modes = leading_modes(graph, count + min(2 * count, MOST_EXTRA_MODES), rng)
    last, following = 1 + ROUNDING - values[[count - 1, min(count, len(values) - 1)]]
    if following > DECISIVE_GAP * last:
        return modes[:, :count]
    walk = walk_coordinates(values, modes, count)
    return np.hstack([walk, EMBEDDING_WEIGHT * points[:, :EMBEDDING_COLUMNS]])
