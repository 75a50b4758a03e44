"""Reads clusters out of an embedding, through a graph that links each row to nearby anchors."""

import msgspec
import numpy as np
from scipy import sparse

from viewkeel.model.spec import ClusterCount
from viewkeel.model.stages.kmeans import group_means, lloyd, seed_centres
from viewkeel.model.stages.linalg import (
    TINY,
    leading_eigenpairs,
    sample_rows,
    squared_distances,
    unit_rows,
)
from viewkeel.model.stages.options import StageOptions

ANCHORS = 600
LINKS = 8


class Assignment(msgspec.Struct):
    """For each row: its cluster's index, a confidence in [0, 1], and how far out it lies.

    `remoteness` is the distance to the nearest anchors over what is usual there: about 1 for an
    ordinary row.
    """

    clusters: np.ndarray
    confidence: np.ndarray
    remoteness: np.ndarray


class Readout(msgspec.Struct):
    """Clusters numbered from 0 to `count` - 1. The numbers mean nothing between read-outs."""

    anchors: np.ndarray
    anchor_coordinates: np.ndarray
    centres: np.ndarray
    reach: float

    @property
    def count(self) -> int:
        return len(self.centres)

    def assign(self, embedding: np.ndarray) -> Assignment:
        links, reach = _link(embedding, self.anchors)
        distances = squared_distances(unit_rows(links @ self.anchor_coordinates), self.centres)
        ranked = np.sort(distances, axis=1)
        confidence = 1 - ranked[:, 0] / (ranked[:, min(1, self.count - 1)] + TINY)
        return Assignment(distances.argmin(axis=1), confidence, np.sqrt(reach / self.reach))


def read_out(
    embedding: np.ndarray,
    clusters: ClusterCount,
    rng: np.random.Generator,
    options: StageOptions,
    warm: np.ndarray | None = None,
) -> tuple[Readout, Assignment]:
    """At most `clusters` clusters, and the rows' places in them.

    `warm` holds the rows' present labels (any integers; negative for none). The result that
    starts from them is kept unless a fresh start is clearly better.
    """
    anchors = embedding[sample_rows(len(embedding), ANCHORS, rng)]
    links, reach = _link(embedding, anchors)
    degree = links.sum(axis=0)
    scale = 1 / np.sqrt(degree + 0.1 * degree.mean())
    gram = (links.T @ links).toarray() * scale * scale[:, None]
    values, vectors = leading_eigenpairs(gram, 150 if clusters == "auto" else 3 * clusters)
    count = 2 + int(np.argmax(-np.diff(values[1:50]))) if clusters == "auto" else clusters
    values = values / values[0]
    power = np.log(0.5) / np.log(np.clip(values[min(count, len(values)) - 1], 0.01, 0.999))
    coordinates = (scale[:, None] * vectors * values**power).astype(np.float32)
    points = unit_rows(links @ coordinates)
    centres, cost = min(
        (lloyd(points, seed_centres(points, count, rng)) for _ in range(4)), key=lambda r: r[1]
    )
    if warm is not None and (warm >= 0).any():
        names, groups = np.unique(warm[warm >= 0], return_inverse=True)
        given = group_means(points[warm >= 0], groups, len(names))[:count]
        warm_centres, warm_cost = lloyd(points, seed_centres(points, count, rng, given))
        if 0.97 * warm_cost <= cost:
            centres = warm_centres
    readout = Readout(anchors, coordinates, centres, float(np.median(reach)))
    return readout, readout.assign(embedding)


def _link(points: np.ndarray, anchors: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    count = min(LINKS, len(anchors))
    distances = squared_distances(points, anchors)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    distances = np.take_along_axis(distances, nearest, axis=1)
    reach = distances.mean(axis=1) + TINY
    weights = np.exp(-distances / reach[:, None])
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(points) + 1) * count
    shape = (len(points), len(anchors))
    return sparse.csr_array((weights.ravel(), nearest.ravel(), starts), shape), reach
