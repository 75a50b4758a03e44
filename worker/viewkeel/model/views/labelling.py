"""Carries the clusters found on a sample to every item."""

import numpy as np

from viewkeel.model.outcome import Labelling
from viewkeel.model.stages.clustering.anchors import match_anchors, with_offsets
from viewkeel.model.stages.clustering.kmeans import averaging
from viewkeel.model.stages.clustering.shrinkage import shrunk_anchors
from viewkeel.model.stages.fuse import Fusion
from viewkeel.model.stages.linalg import TINY, squared_distances, squared_lengths
from viewkeel.model.stages.misfit import fence_of, log_misfit
from viewkeel.model.types import NO_CLUSTER
from viewkeel.model.views.layers import Layer, codes_of, runs, seen_items

# A row's energy outside the axes marks an outlier better than its distance within them does.
LEFTOVER_WEIGHT = 4


def label_items(
    layers: list[Layer],
    fusion: Fusion,
    sample: np.ndarray,
    clusters: np.ndarray,
    rng: np.random.Generator,
    *,
    outliers: bool,
) -> Labelling:
    """`clusters` are those of the items in `sample`. The result's count from 0 without gaps."""
    items, count = len(layers[0].present), int(clusters.max()) + 1
    codes, present = codes_of(layers, sample)
    embedding, means = fusion.embed(codes, present), averaging(clusters, count)
    anchors = with_offsets(shrunk_anchors(embedding, clusters, rng))
    centres = means @ embedding
    code_centres = [
        means @ (code * known[:, None]) / (means @ known + TINY)[:, None]
        for code, known in zip(codes, present.T, strict=True)
    ]

    found, confidence, misfits = np.empty(items, np.int64), *np.empty((2, items), np.float32)
    for run in runs(items):
        codes, present = codes_of(layers, run)
        embedding = fusion.embed(codes, present)
        match = match_anchors(embedding, anchors, count)
        found[run] = match.clusters
        confidence[run] = match.margin
        if len(anchors) > count:
            centrality = _centrality(embedding, centres, match.clusters)
            confidence[run] = np.sqrt(match.margin * centrality)
        errors = [
            squared_lengths(code - centre[match.clusters]) + LEFTOVER_WEIGHT * layer.leftover[run]
            for layer, code, centre in zip(layers, codes, code_centres, strict=True)
        ]
        weights = present.T * fusion.view_weights[:, None]
        misfits[run] = (weights * errors).sum(axis=0) / (weights.sum(axis=0) + TINY)

    fits = seen_items(layers)
    if outliers:
        logs = log_misfit(misfits)
        fits &= logs <= _fences(logs[sample], found[sample], count)[found]
    used = np.bincount(found[fits], minlength=count) > 0
    return Labelling(np.where(fits, np.cumsum(used)[found] - 1, NO_CLUSTER), confidence * fits)


def _centrality(embedding: np.ndarray, centres: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """1 at the centre of a row's own cluster; 0 where another centre is as near."""
    distances = squared_distances(centres, embedding)
    own = clusters, np.arange(len(clusters))
    to_own = distances[own]
    distances[own] = np.inf
    return np.maximum(1 - to_own / (distances.min(axis=0) + TINY), 0)


def _fences(logs: np.ndarray, clusters: np.ndarray, count: int) -> np.ndarray:
    """The common fence, moved out for each cluster that is wider than most."""
    middles = np.zeros(count)
    for cluster in np.unique(clusters):
        middles[cluster] = np.median(logs[clusters == cluster])
    return fence_of(logs) + np.maximum(middles - np.median(logs), 0)
