"""Gaussian clusters seen through several views, and the stages that turn them into groups."""

import numpy as np

from viewkeel import limits
from viewkeel.model import parameters as tuned
from viewkeel.model.clustering.regrouping import Goal, regroup
from viewkeel.model.embedding.fusion import embed, fit_fusion
from viewkeel.model.embedding.projection import fit_projection, project


def blobs(sizes, columns=16, views=1, separation=12.0, seed=0):
    """Views and their truth, shuffled. The nearest centres are `separation` deviations apart."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    result = []
    for _ in range(views):
        centres = rng.standard_normal((len(sizes), columns))
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
        centres *= separation / gaps[gaps > 0].min(initial=separation)
        noise = rng.standard_normal((len(truth), columns))
        result.append((centres[truth] + noise).astype(np.float32))
    return result, truth


def texts(rows=300, topics=4, words=2_000, length=30, seed=0):
    """Dense word counts, a third of them drawn from the row's topic, and the topics."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(topics, size=rows)
    topical = truth[:, None] * 40 + rng.integers(40, size=(rows, length))
    drawn = np.where(
        rng.random((rows, length)) < 1 / 3, topical, rng.integers(words, size=topical.shape)
    )
    counts = np.zeros((rows, words), np.float32)
    np.add.at(counts, (np.arange(rows)[:, None], drawn), 1)
    return counts, truth


def fused(views, weights=None):
    """The views' fusion and their codes."""
    rng = np.random.default_rng(0)
    projections = [fit_projection(view, rng) for view in views]
    codes = list(map(project, projections, views, strict=True))
    structure = [projection.structure for projection in projections]
    return fit_fusion(codes, structure, weights or [None] * len(views)), codes


def points_of(*views):
    return embed(*fused(views))[0]


def grouped(points, clusters, labels=None):
    """Each point's group. `labels` are those that the points have so far."""
    fewest, most = (1, limits.CLUSTERS) if clusters == "auto" else (clusters, clusters)
    grain = tuned.GRAINS["medium"]
    labels = np.full(len(points), -1) if labels is None else labels
    goal = Goal(
        fewest,
        most,
        labels[:0],
        labels[:0],
        grain,
        inertia=float(labels.max() >= 0),
        may_evolve=False,
    )
    return regroup(points, labels, goal, np.random.default_rng(0))
