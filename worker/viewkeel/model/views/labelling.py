"""Carries the clusters found on a sample to every item."""

import numpy as np

from viewkeel.model.outcome import Labelling
from viewkeel.model.stages.anchors import match_anchors, place_anchors, with_offsets
from viewkeel.model.stages.fuse import Fusion
from viewkeel.model.stages.kmeans import averaging
from viewkeel.model.stages.linalg import TINY, squared_lengths
from viewkeel.model.stages.misfit import fence_of, log_misfit
from viewkeel.model.types import NO_CLUSTER
from viewkeel.model.views.layers import Layer, codes_of, runs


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
    embedding = fusion.embed(codes, present)
    anchors = with_offsets(place_anchors(embedding, clusters, rng) @ embedding)
    means = averaging(clusters, count)
    centres = [
        means @ (code * known[:, None]) / (means @ known + TINY)[:, None]
        for code, known in zip(codes, present.T, strict=True)
    ]

    found, margin, misfits = np.empty(items, np.int64), *np.empty((2, items), np.float32)
    for run in runs(items):
        codes, present = codes_of(layers, run)
        match = match_anchors(fusion.embed(codes, present), anchors, count)
        found[run], margin[run] = match.clusters, match.margin
        errors = np.column_stack(
            [
                squared_lengths(code - centre[match.clusters]) + layer.leftover[run]
                for layer, code, centre in zip(layers, codes, centres, strict=True)
            ]
        )
        misfits[run] = (
            (errors * present) @ fusion.view_weights / (present @ fusion.view_weights + TINY)
        )

    fits = np.any([layer.present for layer in layers], axis=0)
    if outliers:
        logs = log_misfit(misfits)
        fits &= logs <= _fences(logs[sample], found[sample], count)[found]
    used = np.bincount(found[fits], minlength=count) > 0
    return Labelling(np.where(fits, np.cumsum(used)[found] - 1, NO_CLUSTER), margin * fits)


def _fences(logs: np.ndarray, clusters: np.ndarray, count: int) -> np.ndarray:
    """The common fence, moved out for each cluster that is wider than most."""
    middles = np.zeros(count)
    for cluster in np.unique(clusters):
        middles[cluster] = np.median(logs[clusters == cluster])
    return fence_of(logs) + np.maximum(middles - np.median(logs), 0)
