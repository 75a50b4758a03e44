"""Chooses the number of clusters."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from viewkeel.model.stages.clustering.directions import group_rows
from viewkeel.model.stages.clustering.graph import leading_modes, neighbour_graph, walk_coordinates
from viewkeel.model.stages.clustering.kmeans import group_means
from viewkeel.model.stages.clustering.neighbours import nearest_neighbours
from viewkeel.model.stages.linalg import TINY, sample_rows, squared_distances

MOST_ROWS = 3_000
MOST_CLUSTERS = 150
FEWEST_ROWS_PER_CLUSTER = 5
NEIGHBOURS = 10
# The count is plain where the next mode of the walk fades this many times faster than the last.
CLEAR_GAP = 5.0
# Modes that fade by less than this a step are told apart by chance alone.
SLOWEST_FADING = 0.001
# Otherwise the counts are cut into this many bands, of equal ratio, and one is tried from each.
BANDS = 26
# A count's score is its modularity plus these times its silhouette and its gap's log.
SILHOUETTE_WEIGHT, GAP_WEIGHT = 1.0, 0.08
# A faint silhouette says little. What lies above this level gets this much weight besides.
FAINT_SILHOUETTE, CLEAR_WEIGHT = 0.13, 3.0
# The count's log is charged for at a rate that falls with the rows, as chance then explains less.
CHARGES, CHARGED_ROWS = (0.16, 0.12), (500, 3_000)
# Past the small counts, the search ends once the score has fallen this far below the best.
HOPELESS, SMALL_COUNTS = 0.25, 30
# Below this silhouette, the best clusters are only slices of one cloud.
LEAST_SILHOUETTE = 0.02


def count_clusters(points: np.ndarray, rng: np.random.Generator) -> int:
    """The count at a clear gap in the spectrum, or else the one whose clusters score best."""
    points = points[sample_rows(len(points), MOST_ROWS, rng)]
    most = min(MOST_CLUSTERS, len(points) // FEWEST_ROWS_PER_CLUSTER)
    if most < 2:
        return 1
    graph = neighbour_graph(
        *nearest_neighbours(points, min(NEIGHBOURS, len(points) // 2)), mutual=True
    )
    values, modes = leading_modes(graph, most + 1, rng)
    gaps = spectral_gaps(values)
    if gaps.max() > CLEAR_GAP:
        return int(np.flatnonzero(gaps > CLEAR_GAP)[-1])

    edges = np.unique(np.rint(np.geomspace(2, len(gaps), BANDS)).astype(int))
    charge = np.interp(np.log(len(points)), np.log(CHARGED_ROWS), CHARGES)
    trials: list[tuple[float, int, float]] = []
    for low, high in pairwise(edges):
        count = int(low + gaps[low:high].argmax())
        if count > SMALL_COUNTS and trials[-1][0] < max(trials)[0] - HOPELESS:
            break
        coordinates = walk_coordinates(values[: 3 * count], modes[:, : 3 * count], count)
        clusters = group_rows(coordinates, count, rng)
        silhouette = _silhouette(points, clusters)
        score = _modularity(graph, clusters) + SILHOUETTE_WEIGHT * silhouette
        score += CLEAR_WEIGHT * max(silhouette - FAINT_SILHOUETTE, 0)
        score += GAP_WEIGHT * np.log(gaps[count]) - charge * np.log(count)
        trials.append((score, count, silhouette))
    _, count, silhouette = max(trials)
    return count if silhouette >= LEAST_SILHOUETTE else 1


def spectral_gaps(values: np.ndarray) -> np.ndarray:
    """By count, from 0: how many times faster the next mode fades than the last."""
    fading = np.maximum(1 - values, 0) + SLOWEST_FADING
    return np.concatenate([[0, 0], fading[2:] / fading[1:-1]])


def _modularity(graph: sparse.csr_array, clusters: np.ndarray) -> float:
    """The share of the links that stay within a cluster, less what chance would give (Newman)."""
    ends = clusters[graph.indices]
    inside = graph.data @ (np.repeat(clusters, np.diff(graph.indptr)) == ends)
    volumes = np.bincount(ends, graph.data)
    return float(inside / volumes.sum() - volumes @ volumes / volumes.sum() ** 2)


def _silhouette(points: np.ndarray, clusters: np.ndarray) -> float:
    """Rousseeuw's score with root-mean-square distances, which follow from the clusters' means."""
    _, clusters, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    own = np.arange(len(points)), clusters
    distances = squared_distances(points, group_means(points, clusters, len(sizes)))
    distances += np.bincount(clusters, distances[own]) / sizes
    within = np.sqrt(distances[own] * (sizes / np.maximum(sizes - 1, 1))[clusters])
    distances[own] = distances.max()
    between = np.sqrt(distances.min(axis=1))
    return float(np.mean((between - within) / (np.maximum(between, within) + TINY)))
