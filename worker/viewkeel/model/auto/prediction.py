"""Labels a row by its nearest prototype, and scores how well that explains it.

The score is a cosine. Confidence, -1, births and drift all read it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from viewkeel.model import parameters as tuned
from viewkeel.model.embedding.fusion import embed, presence
from viewkeel.model.embedding.projection import Code
from viewkeel.model.linalg import (
    TINY,
    cosine_to_rest,
    group_means,
    group_sums,
    ranks_within,
    renumbered,
    row_chunks,
    squared_lengths,
    unit_rows,
)
from viewkeel.model.outcome import Labelling
from viewkeel.model.schema import Fusion, Predictor
from viewkeel.model.types import NO_CLUSTER

_ROUNDS = 2
# The 90th percentile of a normal distribution, and a distance that is as good as none.
_NINTH_DECILE, _NO_DISTANCE = 1.28, 0.02


class Prediction(NamedTuple):
    points: np.ndarray
    # The nearest cluster, for outliers too; -1 only for a row with no view.
    nearest: np.ndarray
    scores: np.ndarray
    # The score that the best other cluster gives.
    rivals: np.ndarray


def predict(predictor: Predictor, codes: Sequence[Code]) -> Prediction:
    points, coverage = embed(predictor.fusion, codes)
    nearest, (scores, rivals) = np.empty(len(points), np.int64), np.empty((2, len(points)), "f4")
    for chunk in row_chunks(len(points), len(predictor.labels)):
        cosines = points[chunk] @ predictor.prototypes.T
        nearest[chunk] = predictor.labels[cosines.argmax(axis=1)]
        scores[chunk], rivals[chunk] = _own_and_rival(cosines, predictor.labels, nearest[chunk])
    nearest[~presence(codes).any(axis=1)] = NO_CLUSTER
    return Prediction(points, nearest, scores * coverage, rivals * coverage)


def labelling(predictor: Predictor, prediction: Prediction) -> Labelling:
    """A label is sure if it explains its row well, and far better than any other would."""
    nearest, scores, rivals = prediction[1:]
    fits = (nearest != NO_CLUSTER) & (np.maximum(scores, rivals) >= predictor.floor)
    margin = (scores - rivals.clip(0)) / (1 - rivals.clip(0) + TINY)
    confidence = scores.clip(0, 1) * margin.clip(0, 1) ** tuned.MARGIN_POWER
    return Labelling(np.where(fits, nearest, NO_CLUSTER), confidence * (nearest != NO_CLUSTER))


def answer(predictor: Predictor, codes: Sequence[Code], names: Sequence[str | None]) -> Labelling:
    """With what each view that has a name here would answer alone."""
    found = labelling(predictor, predict(predictor, codes))
    absent = [code._replace(present=np.zeros_like(code.present)) for code in codes]
    for view, name in enumerate(names):
        if name is not None:
            alone = [*absent[:view], codes[view], *absent[view + 1 :]]
            found.by_view[name] = predict(predictor, alone).nearest
    return found


def fit_predictor(
    fusion: Fusion,
    points: np.ndarray,
    coverage: np.ndarray,
    labels: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Predictor, Prediction]:
    """From embedded rows. Each is then scored in its own cluster, as if it had been held out."""
    cells = _cells(points, renumbered(labels), rng)
    owners = np.empty(cells.max() + 1, np.int64)
    owners[cells] = labels
    clusters = renumbered(owners)
    sums = group_sums(points, cells)
    centres = group_means(points, clusters[cells])[clusters]
    sums += tuned.PROTOTYPE_PRIOR * centres
    # A row is part of its own prototype directly, and again through its cluster's centre.
    shares = 1 + tuned.PROTOTYPE_PRIOR / np.bincount(clusters[cells])[clusters]
    prototypes, lengths = unit_rows(sums), np.sqrt(squared_lengths(sums)) / shares
    scores, rivals = np.empty((2, len(points)), np.float32)
    for chunk in row_chunks(len(points), len(sums)):
        cosines = points[chunk] @ prototypes.T
        own = np.arange(len(cosines)), cells[chunk]
        cosines[own] = cosine_to_rest(cosines[own], lengths[cells[chunk]])
        scores[chunk], rivals[chunk] = _own_and_rival(cosines, owners, labels[chunk])
    prediction = Prediction(points, labels, scores * coverage, rivals * coverage)
    doubt, floor = _thresholds(np.maximum(prediction.scores, prediction.rivals))
    predictor = Predictor(
        fusion=fusion, prototypes=prototypes, labels=owners, doubt=doubt, floor=floor
    )
    return predictor, prediction


def drop_expired(predictor: Predictor, ids: np.ndarray) -> None:
    """Keep only the prototypes of these IDs."""
    is_kept = np.isin(predictor.labels, ids)
    predictor.prototypes, predictor.labels = (
        predictor.prototypes[is_kept],
        predictor.labels[is_kept],
    )


def _cells(points: np.ndarray, clusters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Small groups of near rows within each cluster, numbered from 0 without gaps."""
    order = rng.permutation(len(points))
    wanted = np.maximum(np.bincount(clusters) // tuned.ROWS_PER_PROTOTYPE, 1)
    seeds = order[ranks_within(clusters[order]) < wanted[clusters[order]]]
    centres, owners, cells = points[seeds], clusters[seeds], np.empty_like(clusters)
    for _ in range(_ROUNDS):
        for chunk in row_chunks(len(points), len(centres)):
            own = clusters[chunk, None] == owners
            cells[chunk] = np.where(own, points[chunk] @ centres.T, -np.inf).argmax(axis=1)
        centres = unit_rows(group_sums(points, cells, len(centres)))
    return renumbered(cells)


def _own_and_rival(
    cosines: np.ndarray, owners: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    own = owners == labels[:, None]
    return cosines.max(axis=1, where=own, initial=-1), cosines.max(axis=1, where=~own, initial=-1)


def _thresholds(scores: np.ndarray) -> tuple[float, float]:
    rare, doubt, low, usual = np.quantile(
        scores, [tuned.OUTLIER_SHARE, tuned.DOUBTFUL_SHARE, 0.1, 0.5]
    )
    # Distances are about log-normal.
    middle, upper = np.log(1 + _NO_DISTANCE - np.minimum([usual, low], 1))
    spread = max((upper - middle) / _NINTH_DECILE, 0.1)
    deviations = tuned.OUTLIER_DEVIATIONS + 10 / np.sqrt(len(scores))
    remote = 1 + _NO_DISTANCE - np.exp(middle + deviations * spread)
    floor = max(np.clip(rare, *np.multiply(tuned.OUTLIER_SCORES, usual)), min(remote, low))
    return float(doubt - 1e-4), float(floor - 1e-4)
