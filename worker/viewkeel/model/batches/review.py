"""Learning: the remembered and the fresh rows together give a new labeller and a new memory."""

import msgspec
import numpy as np

from viewkeel.model.batches.changes import ORDINARY, changed_views, is_mixed
from viewkeel.model.batches.encoder import Codes, Encoder, fit_encoder
from viewkeel.model.batches.labeller import Labeller, fit_labeller
from viewkeel.model.batches.memory import seniority
from viewkeel.model.batches.novelty import find_newborn, merge_alike
from viewkeel.model.batches.options import BatchOptions
from viewkeel.model.batches.sample import Sample, has_rows, join
from viewkeel.model.batches.screening import find_strays
from viewkeel.model.identity import Alignment, Register
from viewkeel.model.spec import ClusterCount
from viewkeel.model.stages.readout import read_out
from viewkeel.model.types import NO_CLUSTER

SCREENINGS = 3
# A cluster that has moved keeps the later half of its rows, and at least this many.
KEPT_ROWS = 30
# With a free count, another estimate replaces the present one only if it differs by this share.
RECOUNT = 0.15


class Findings(msgspec.Struct, kw_only=True):
    labeller: Labeller
    memory: Sample
    alignment: Alignment
    births: bool
    relearned: bool
    # The share of the fresh rows that fit nothing.
    strays: float


class Review(msgspec.Struct, kw_only=True):
    """One review's working state. In `sample` the remembered rows come first, and the fresh ones
    bear the labels that they would have had, and have a `strangeness`."""

    clusters: ClusterCount
    options: BatchOptions
    register: Register
    rng: np.random.Generator
    step: int
    # Whether the items may be grouped afresh.
    is_open: bool
    sample: Sample
    strangeness: np.ndarray
    relearned: bool = False

    @property
    def old(self) -> int:
        return len(self.sample) - len(self.strangeness)

    def recall(self, memory: Sample, labeller: Labeller) -> None:
        """Judge the fresh rows by what is known, and put the remembered ones before them."""
        fresh = self.sample
        reading = labeller.read(fresh.views, len(fresh))
        changed, onset = changed_views(labeller, reading) if self.options.relearning else ([], 0)
        if changed:
            reading = labeller.read_codes(reading.codes.without(changed))
        fresh.labels = labeller.ids[reading.clusters]
        self.sample, self.strangeness = join([memory, fresh]), reading.strangeness
        for view in changed:
            self.sample.erase(labeller.view_names[view], len(memory) + onset)
        self.relearned = bool(changed)
        # Nothing ties a row that has only new views to the clusters.
        self._keep(np.append(np.ones(len(memory), bool), reading.codes.present.any(axis=1)))

    def conclude(self) -> Findings:
        offered = max(len(self.strangeness), 1)
        encoder, codes = self._fit_encoder()
        embedding = encoder.embed(codes)
        found, births = self._group(embedding)
        alignment = self._align(found, births)
        self.sample.labels = alignment.labels
        strays = 1 - len(self.strangeness) / offered
        current = self._current()
        labeller = fit_labeller(
            encoder, codes.take(current), embedding[current], alignment.labels[current], self.rng
        )
        self._keep(current)
        return Findings(
            labeller=labeller,
            memory=self.sample,
            alignment=alignment,
            births=births,
            relearned=self.relearned,
            strays=strays,
        )

    def _keep(self, rows: np.ndarray) -> None:
        if not rows.all():
            self.strangeness = self.strangeness[rows[self.old :]]
            self.sample = self.sample.take(np.flatnonzero(rows))

    def _fit_encoder(self) -> tuple[Encoder, Codes]:
        """Fitted without the outliers, which leave the sample, as do rows that have no view."""
        self._keep(np.any([has_rows(data) for data in self.sample.views.values()], axis=0))
        for _ in range(SCREENINGS):
            views = {name: data for name, data in self.sample.views.items() if has_rows(data).any()}
            encoder, codes = fit_encoder(
                views, len(self.sample), self.clusters, self.rng, self.options
            )
            if not self.options.outliers:
                break
            strays, gross = find_strays(codes, self.old, self.rng)
            self._keep(~strays)
            codes = codes.take(~strays)
            if not gross:
                break
        return encoder, codes

    def _group(self, embedding: np.ndarray) -> tuple[np.ndarray, bool]:
        """Each row's cluster, and whether any is a new concept."""
        if not self.old:
            return self._solve(embedding, self.clusters, None), False
        groups = np.unique(self.sample.labels, return_inverse=True)[1]
        count = int(groups.max()) + 1
        if self.options.births:
            newborn = find_newborn(embedding, groups, self.strangeness, self.rng)
            if newborn.max() >= 0:
                groups = np.where(newborn >= 0, count + newborn, groups)
                self.sample.labels[newborn >= 0] = NO_CLUSTER
                return self._make_room(embedding, groups), True
        if not (self.is_open and is_mixed(groups[self.old :], count)):
            return groups, False
        if self.clusters != "auto":
            return self._solve(embedding, self.clusters, groups), False
        found = self._solve(embedding, "auto", groups)
        if found.max() + 1 != count and abs(found.max() + 1 - count) <= RECOUNT * count:
            found = self._solve(embedding, count, groups)
        return found, False

    def _solve(
        self, embedding: np.ndarray, count: ClusterCount, warm: np.ndarray | None
    ) -> np.ndarray:
        assignment = read_out(embedding, count, self.rng, self.options, warm)[1]
        return np.unique(assignment.clusters, return_inverse=True)[1]

    def _make_room(self, embedding: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Keep to a fixed count. Distinct clusters need not make room for dormant ones."""
        if self.clusters == "auto":
            return np.unique(groups, return_inverse=True)[1]
        dormant = int(self.register.dormant[np.unique(self.sample.labels[: self.old])].sum())
        return merge_alike(embedding, groups, self.clusters, self.clusters + dormant)

    def _align(self, found: np.ndarray, births: bool) -> Alignment:
        # Until a stream has shown a new concept, its IDs are only being refined.
        forced = not births and self.old > 0 and len(self.register.known) == len(self.register.born)
        alignment = self.register.align(self.sample.labels, found, self.step, forced=forced)
        changed = int((alignment.labels != self.sample.labels)[: self.old].sum())
        return msgspec.structs.replace(alignment, changed=changed, churn=changed / max(self.old, 1))

    def _current(self) -> np.ndarray:
        """A mask without the older rows of clusters that have moved."""
        labels, ids = self.sample.labels, len(self.register.born)
        fresh = np.bincount(labels[self.old :], minlength=ids)
        ordinary = np.bincount(labels[self.old :], self.strangeness < ORDINARY, ids)
        moved = (2 * ordinary < fresh) & ~self.register.dormant & self.options.forgetting
        kept = fresh + np.maximum(np.bincount(labels[: self.old], minlength=ids) // 2, KEPT_ROWS)
        return ~moved[labels] | (seniority(labels) < kept[labels])
