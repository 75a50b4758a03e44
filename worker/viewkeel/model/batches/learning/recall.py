"""Puts the remembered rows beside the fresh ones, allowing for views that have changed."""

import msgspec
import numpy as np

from viewkeel.model.batches.labelling.labeller import Labeller
from viewkeel.model.batches.learning.changes import Motion, broken_views, moved_views, onset_of
from viewkeel.model.batches.memory import FEWEST_ROWS
from viewkeel.model.batches.options import BatchOptions
from viewkeel.model.batches.sample import Sample, join
from viewkeel.model.matrices import present_rows


class Case(msgspec.Struct):
    """The rows under review: the remembered, then the fresh with the labels they would have had.

    `strangeness` and `outliers` are of the fresh ones.
    """

    sample: Sample
    strangeness: np.ndarray
    outliers: np.ndarray
    # Whether a change in the views accounts for the fresh rows, and a view is learned anew.
    explained: bool = False
    relearned: bool = False

    @classmethod
    def first(cls, fresh: Sample) -> "Case":
        return cls(fresh, np.zeros(len(fresh)), np.zeros(len(fresh), bool))

    @property
    def fresh(self) -> int:
        return len(self.strangeness)

    @property
    def old(self) -> int:
        return len(self.sample) - self.fresh

    def keep(self, rows: np.ndarray) -> None:
        if not rows.all():
            fresh = rows[self.old :]
            self.strangeness, self.outliers = self.strangeness[fresh], self.outliers[fresh]
            self.sample = self.sample.take(np.flatnonzero(rows))


def recall(
    memory: Sample,
    fresh: Sample,
    labeller: Labeller,
    rng: np.random.Generator,
    options: BatchOptions,
) -> Case:
    reading = labeller.read(fresh.views, len(fresh))
    onset = onset_of(reading, labeller)
    motions: dict[str, Motion] = {}
    broken: list[int] = []
    # Norms that rest on few rows make any wide view look changed.
    if onset < len(fresh) and len(memory) >= FEWEST_ROWS:
        if options.following:
            motions = moved_views(labeller, memory, fresh.take(np.arange(onset, len(fresh))), rng)
        for name, motion in motions.items():
            unmoved, moved = np.split(fresh.views[name], [onset])
            fresh.views[name] = np.concatenate([unmoved, motion.back(moved)])
        if motions:
            reading = labeller.read(fresh.views, len(fresh))
        elif options.relearning and (broken := broken_views(labeller, reading, onset)):
            reading = labeller.read_codes(reading.codes.without(broken))

    fresh.labels = labeller.ids[reading.clusters]
    sample = join([memory, fresh])
    for name, motion in motions.items():
        sample.views[name] = motion.forward(sample.views[name])
    for view in broken:
        sample.erase(labeller.view_names[view], len(memory) + onset)
    case = Case(
        sample, reading.strangeness, reading.outliers, bool(motions or broken), bool(broken)
    )
    # Nothing ties a row that has only new views to the clusters.
    known = [present_rows(sample.views[name]) for name in memory.views]
    case.keep(np.any(known, axis=0) & np.append(np.ones(len(memory), bool), reading.legible))
    return case
