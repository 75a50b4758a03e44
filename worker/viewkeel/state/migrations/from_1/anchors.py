"""Prototypes that answer as format 1's anchors did.

A row went to its nearest anchor by distance, and an anchor is the shorter the more diffuse its rows
are. By cosine alone, a diffuse cluster would lose rows to its neighbours. So where that matters the
prototypes are trained on the old answers (learning vector quantisation), and leave unit length.
"""

from typing import NamedTuple

import numpy as np

from viewkeel.model.linalg import cosine_to_rest, group_sums, row_chunks, unit_rows
from viewkeel.state.migrations.from_1.parts import Stored

_ROUNDS, _TRIAL_ROWS, _RATE = 100, 1_000, 0.05
# A trial row is one remembered row, with parts of about this size of so many in all.
_PART, _BLENDED = 0.7, 6
# A row teaches if its two best clusters score within about this of each other.
_WINDOW = 0.04
# Where nine anchors in ten are longer than this, distance and cosine agree.
_TIGHT = 0.95


class Anchors(NamedTuple):
    points: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, labeller: Stored) -> Anchors:
        """In order of their IDs, and each once: a small cluster repeated its own."""
        points, ids = labeller["anchors"]["points"][:, :-1], labeller["ids"]
        labels = np.repeat(ids, len(points) // len(ids))
        firsts = np.unique(np.column_stack([labels, points]), axis=0, return_index=True)[1]
        return cls(points[firsts], labels[firsts])

    def nearest(self, points: np.ndarray) -> np.ndarray:
        offsets = (self.points**2).sum(axis=1) / 2
        parts = (points[chunk] for chunk in row_chunks(len(points), len(offsets)))
        return np.concatenate([(part @ self.points.T - offsets).argmax(axis=1) for part in parts])


def prototypes_of(
    anchors: Anchors, model: Stored, fused: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One for each anchor. `fused` are the remembered rows, before they are put on the sphere."""
    prototypes, lengths = unit_rows(anchors.points), np.linalg.norm(anchors.points, axis=1)
    if np.quantile(lengths, 0.1) > _TIGHT:
        return prototypes
    # With these lengths the two rules agree exactly at a cosine of a half.
    weights = 1 + lengths - lengths**2
    prototypes *= (weights / weights.mean())[:, None]

    labeller, glance, views = model["labeller"], model.get("glance"), model["memory"]["views"]
    lift = np.full(_TRIAL_ROWS, labeller["encoder"]["fusion"]["lift"], np.float32)
    glance_axes = glance["axes"] if glance else {}
    features = [views[name] @ axes[:, :-1] for name, axes in glance_axes.items()]
    rows, width = np.hstack([fused, *features]), fused.shape[1]
    for turn in range(_ROUNDS):
        trial = _blends(rows, rng)
        points = unit_rows(np.column_stack([trial[:, :width], lift]))
        answers = anchors.labels[anchors.nearest(points)]
        if glance:
            clusters, is_settled = _glanced(glance, trial[:, width:])
            answers[is_settled] = labeller["ids"][clusters[is_settled]]
        scores, is_own = points @ prototypes.T, answers[:, None] == anchors.labels
        prototypes += _RATE * (1 - turn / _ROUNDS) * _corrections(points, scores, is_own)
    return prototypes


def held_out_scores(anchors: Anchors, prototypes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """What the remembered rows would score if their anchors had been placed without them."""
    cells, lengths = anchors.nearest(points), np.linalg.norm(anchors.points, axis=1)
    cosines = (points * anchors.points[cells]).sum(axis=1) / lengths[cells]
    own_share = cosines - cosine_to_rest(cosines, np.bincount(cells)[cells] * lengths[cells])
    best = np.empty(len(points))
    for chunk in row_chunks(len(points), len(prototypes)):
        scores = points[chunk] @ prototypes.T
        scores[np.arange(len(scores)), cells[chunk]] -= own_share[chunk]
        best[chunk] = scores.max(axis=1)
    return best


def _blends(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows like those to come: the remembered ones lie too near to their anchors to teach."""
    weights = _PART * rng.standard_normal((_BLENDED, _TRIAL_ROWS, 1), np.float32)
    weights[0] = 1
    weights /= np.linalg.norm(weights, axis=0)
    centre = np.nan_to_num(rows).mean(axis=0)
    chosen = rows[rng.integers(len(rows), size=(_BLENDED, _TRIAL_ROWS))]
    return centre + ((chosen - centre) * weights).sum(axis=0)


def _glanced(glance: Stored, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stream at rest first tried a linear rule, and kept its answer where that was clear."""
    scores = features @ glance["scorers"][:, :-1].T + glance["scorers"][:, -1]
    clusters, (second, best) = scores.argmax(axis=1), np.sort(scores, axis=1)[:, -2:].T
    is_near = ((glance["means"][clusters] - features) ** 2).sum(axis=1) <= glance["reach"]
    return clusters, is_near & (best - second >= glance["least_lead"])


def _corrections(points: np.ndarray, scores: np.ndarray, is_own: np.ndarray) -> np.ndarray:
    """Each close call draws the best of the right prototypes, and repels the best of the wrong."""
    own, rival = np.where(is_own, scores, -np.inf), np.where(is_own, -np.inf, scores)
    doubt = (1 - np.tanh((own.max(axis=1) - rival.max(axis=1)) / _WINDOW)) / 2
    taught, count = np.r_[own.argmax(axis=1), rival.argmax(axis=1)], scores.shape[1]
    pulls = np.vstack([points, -points]) * np.tile(doubt, 2)[:, None]
    damping = 1 + np.sqrt(np.bincount(taught, np.tile(doubt, 2), count))
    return group_sums(pulls, taught, count) / damping[:, None]
