"""Tells a change in how items are measured from a change in the items, one view at a time."""

from typing import NamedTuple

import numpy as np

from viewkeel import limits
from viewkeel.model import parameters as tuned
from viewkeel.model.embedding.projection import Code, project
from viewkeel.model.embedding.scaling import RESOLUTION
from viewkeel.model.linalg import (
    TINY,
    renumbered,
    sample_rows,
    squared_distances,
    squared_lengths,
    unit_rows,
)
from viewkeel.model.matrices import present_rows
from viewkeel.model.schema import Projection
from viewkeel.model.types import Matrix

_NEW_ROWS, _OLD_ROWS, _ROUNDS = 300, 1_500, 3
# In codes of unit energy, distances below this are as good as none.
_NO_DISTANCE = 0.02


class Motion(NamedTuple):
    """A view's move as a whole: its centre went from `start` to `end`, and its size changed."""

    start: np.ndarray
    end: np.ndarray
    growth: float

    def applied(self, data: np.ndarray) -> np.ndarray:
        moved = (data - self.start) * np.float64(self.growth) + self.end
        return moved.clip(-limits.MAGNITUDE, limits.MAGNITUDE).astype(
            np.result_type(data, self.end)
        )

    def undone(self, data: np.ndarray, sign: int = 1) -> np.ndarray:
        return Motion(self.end, self.start, sign / self.growth).applied(data)


class Diagnosis(NamedTuple):
    # How far new rows lie from old ones, after any motion, against how far those lie apart.
    strain: float
    # Whether the new rows are spread over the clusters, and not gathered in a few.
    is_mixed: bool
    motion: Motion | None = None
    # Whether the new rows vary along wholly other directions, as after a change of encoder.
    is_unrelated: bool = False

    @property
    def is_usual(self) -> bool:
        return self.strain < tuned.ORDINARY and self.is_mixed


def diagnose(
    projection: Projection, old: Matrix, labels: np.ndarray, new: Matrix, rng: np.random.Generator
) -> Diagnosis | None:
    """None where too few rows have the view. `labels` are those of the `old` rows."""
    rows, new = _sample(old, _OLD_ROWS, rng), new[_sample(new, _NEW_ROWS, rng)]
    if min(len(rows), new.shape[0]) < tuned.FEWEST_SHARED_ROWS:
        return None
    old, labels = old[rows], renumbered(labels[rows])
    sizes = np.bincount(labels)
    known = project(projection, old)
    probes = Code(*(values[:_NEW_ROWS] for values in known))
    usual = _nearest(probes, known)[1]

    def match(data: Matrix) -> tuple[np.ndarray, float]:
        nearest, distance = _nearest(project(projection, data), known)
        return nearest, distance / usual

    def is_mixed(nearest: np.ndarray) -> bool:
        then, now = (np.bincount(some) / len(some) for some in (labels, labels[nearest]))
        return bool(now @ now < min(3 * float(then @ then), 2 / 3))

    unmoved, strain = match(new)
    if not (isinstance(old, np.ndarray) and isinstance(new, np.ndarray)):
        return Diagnosis(strain, is_mixed(unmoved))
    # A row that is sent again lies next to itself after any slight move, as if that had helped.
    seen = {row.tobytes() for row in old}
    unseen = new[[row.tobytes() not in seen for row in new]]
    if len(unseen) < tuned.FEWEST_SHARED_ROWS:
        return Diagnosis(strain, is_mixed(unmoved))
    # Like is compared with like: the old rows count as often as new ones fall in their cluster.
    weights = np.ones(len(old))
    for _ in range(_ROUNDS):
        motion = _motion(old, weights, unseen)
        nearest, moved = match(motion.undone(unseen))
        weights = (np.bincount(labels[nearest], minlength=len(sizes)) / sizes)[labels]
    # One shapeless cloud can be moved onto any other, and then its mirror image fits as well.
    mirrored = match(motion.undone(unseen, -1))[1]
    if moved < min(tuned.ORDINARY, strain / tuned.RELIEF, mirrored / tuned.ORDINARY) and is_mixed(
        nearest
    ):
        return Diagnosis(moved, True, motion)
    return Diagnosis(
        strain,
        is_mixed(unmoved),
        is_unrelated=strain > tuned.ORDINARY and are_unrelated(old, new, rng),
    )


def _sample(data: Matrix, count: int, rng: np.random.Generator) -> np.ndarray:
    rows = np.flatnonzero(present_rows(data))
    return rng.permutation(rows[sample_rows(len(rows), count, rng)])


def _nearest(rows: Code, known: Code) -> tuple[np.ndarray, float]:
    """Each row's nearest known one that is no copy of it, and the median squared distance."""
    distances = squared_distances(rows.values, known.values)
    distances[distances < 1e-4] = tuned.LONGEST_CODE**2
    usual = np.median(distances.min(axis=1) + rows.residuals)
    return distances.argmin(axis=1), float(usual) + _NO_DISTANCE


def _motion(old: np.ndarray, weights: np.ndarray, new: np.ndarray) -> Motion:
    (start, then), (end, now) = _moments(old, weights), _moments(new, np.ones(len(new)))
    varies = np.minimum(then, now) > RESOLUTION
    growths = now[varies].astype(np.float64) / then[varies]
    return Motion(start, end, float(np.median(growths)) if varies.any() else 1.0)


def _moments(data: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and mean deviation; 0 where it has no value."""
    is_known = ~np.isnan(data)
    weights = (weights / weights.sum()).astype(data.dtype)
    total = weights @ is_known + TINY
    mean = weights @ np.where(is_known, data, 0) / total
    return mean, weights @ np.where(is_known, np.abs(data - mean), 0) / total


def are_unrelated(old: Matrix, new: Matrix, rng: np.random.Generator) -> bool:
    """Whether two broad samples vary along wholly other directions, or around far apart centres."""
    samples = [data[_sample(data, _NEW_ROWS, rng)] for data in (old, new)]
    if not all(isinstance(s, np.ndarray) and len(s) >= tuned.FEWEST_SHARED_ROWS for s in samples):
        return False
    centres = [_moments(rows.astype(np.float64), np.ones(len(rows)))[0] for rows in samples]
    centred = [np.nan_to_num(rows - centre) for rows, centre in zip(samples, centres, strict=True)]
    spread = min(squared_lengths(rows).mean() for rows in centred)
    then, now = map(unit_rows, centred)

    def overlap(rows: np.ndarray, others: np.ndarray) -> float:
        """One over the number of dimensions, for two samples that fill the same ones."""
        return float(np.mean((rows @ others.T) ** 2))

    own, chance = [overlap(rows[::2], rows[1::2]) for rows in (then, now)], 1 / old.shape[1]
    # A few topics fill too few dimensions to tell, and noise fills them all.
    if max(own) > 1 / tuned.BROAD or min(own) < 2 * chance:
        return False
    is_remote = np.sum((centres[0] - centres[1]) ** 2) > tuned.REMOTE * spread
    return is_remote or overlap(then, now) - chance < tuned.UNRELATED * (min(own) - chance)
