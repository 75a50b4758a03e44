"""A few points for each cluster, so that a row is labelled by one product and a maximum."""

import msgspec
import numpy as np

from viewkeel.model.batches.encoder import Codes
from viewkeel.model.stages.kmeans import group_means, lloyd, nearest_centre
from viewkeel.model.stages.linalg import TINY, sample_rows, squared_lengths

ANCHORS = 400
FEWEST_PER_CLUSTER, MOST_PER_CLUSTER = 6, 48
ROUNDS = 3
# Rows are matched in chunks whose table of closeness stays in the processor's cache.
CHUNK_CELLS = 2**18


class Match(msgspec.Struct):
    """For each row: its cluster's index, its anchor, and in [0, 1] how clearly that cluster won."""

    clusters: np.ndarray
    anchors: np.ndarray
    margin: np.ndarray


class Anchors(msgspec.Struct):
    """Every cluster has the same number of anchors, in one run; a small one repeats its own."""

    clusters: int
    # Each point, and then minus half its squared length.
    points: np.ndarray
    codes: Codes

    def match(self, embedding: np.ndarray) -> Match:
        return _match(embedding, self.points, self.clusters)

    def match_alone(self, codes: Codes, view: int) -> np.ndarray:
        """The cluster that one view would choose for each row."""
        points = _with_offsets(self.codes.views[view])
        points[~self.codes.present[:, view], -1] = np.finfo(np.float32).min
        return _match(codes.views[view], points, self.clusters).clusters

    def misfits(self, codes: Codes, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's squared distance from its anchor in each view, and where that is known."""
        misfits = codes.leftover.copy()
        for view, (code, own) in enumerate(zip(codes.views, self.codes.views, strict=True)):
            errors = own.take(anchors, axis=0)
            errors -= code
            misfits[:, view] += squared_lengths(errors)
        known = codes.present & self.codes.present.take(anchors, axis=0)
        return np.where(known, misfits, 0), known


def fit_anchors(
    embedding: np.ndarray, codes: Codes, clusters: np.ndarray, rng: np.random.Generator
) -> Anchors:
    """`clusters` numbers the rows' clusters from 0, without gaps."""
    count = int(clusters.max()) + 1
    each = int(np.clip(ANCHORS // count, FEWEST_PER_CLUSTER, MOST_PER_CLUSTER))
    cells, slots = np.empty(len(clusters), np.int64), []
    for cluster in range(count):
        rows = np.flatnonzero(clusters == cluster)
        points = embedding[rows]
        centres = lloyd(points, points[sample_rows(len(rows), each, rng)], ROUNDS)[0]
        cells[rows] = cluster * each + nearest_centre(points, centres)
        slots.append(np.resize(np.unique(cells[rows]), each))

    def means(values: np.ndarray) -> np.ndarray:
        return group_means(values, cells, count * each)[np.concatenate(slots)]

    shares = means(codes.present.astype(np.float32))
    views = [means(code) / (shares[:, [view]] + TINY) for view, code in enumerate(codes.views)]
    own = Codes(views, shares > 0, np.zeros_like(shares))
    return Anchors(count, _with_offsets(means(embedding)), own)


def _with_offsets(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, -squared_lengths(points) / 2])


def _match(embedding: np.ndarray, points: np.ndarray, clusters: int) -> Match:
    rows, each = len(embedding), len(points) // clusters
    padded = np.ones((rows, points.shape[1]), np.float32)
    padded[:, :-1] = embedding
    anchors, best, second = np.empty(rows, np.int64), *np.empty((2, rows), np.float32)
    step = max(CHUNK_CELLS // len(points), 128)
    for start in range(0, rows, step):
        chunk = slice(start, start + step)
        closeness = (points @ padded[chunk].T).reshape(clusters, each, -1)
        by_cluster = closeness.max(axis=1)
        winners, columns = by_cluster.argmax(axis=0), np.arange(closeness.shape[2])
        anchors[chunk] = winners * each + closeness[winners, :, columns].argmax(axis=1)
        best[chunk] = by_cluster[winners, columns]
        by_cluster[winners, columns] = -np.inf
        second[chunk] = by_cluster.max(axis=0)
    half = squared_lengths(embedding) / 2
    margin = 1 - np.maximum(half - best, 0) / np.maximum(half - second, TINY)
    return Match(anchors // each, anchors, margin)
