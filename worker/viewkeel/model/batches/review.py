"""Learning: the remembered and the fresh rows together give a new labeller and a new memory."""

import msgspec
import numpy as np

from viewkeel.model.batches.changes import Motion, broken_views, is_mixed, moved_views, onset_of
from viewkeel.model.batches.encoder import Codes, Encoder, fit_encoder
from viewkeel.model.batches.graph import Grouping, renumbered
from viewkeel.model.batches.labeller import Labeller, fit_labeller
from viewkeel.model.batches.memory import FEWEST_ROWS, seniority
from viewkeel.model.batches.norms import ORDINARY
from viewkeel.model.batches.novelty import add_concepts
from viewkeel.model.batches.options import BatchOptions
from viewkeel.model.batches.sample import Sample, join
from viewkeel.model.batches.screening import find_strays
from viewkeel.model.identity import Alignment, Register
from viewkeel.model.spec import ClusterCount
from viewkeel.model.stages.prepare import present_rows
from viewkeel.model.stages.readout import read_out
from viewkeel.model.types import NO_CLUSTER

SCREENINGS = 2
# A cluster that has moved keeps the later half of its rows, and at least this many.
KEPT_ROWS = 30
# With a free count, another estimate replaces the present one only if it differs by this share.
RECOUNT = 0.15
# And only while the present one rests on few rows.
COUNTING_ROWS, COUNTING_PER_CLUSTER = 500, 12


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
    # Whether the fresh rows have shown signs of something new.
    is_suspicious: bool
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
        onset = onset_of(reading, labeller) if self.is_suspicious else None
        motions: dict[str, Motion] = {}
        broken = []
        if onset is not None and self.options.following:
            motions = moved_views(
                labeller, memory, fresh.take(np.arange(onset, len(fresh))), self.rng
            )
            for name, motion in motions.items():
                fresh.views[name][onset:] = motion.back(fresh.views[name][onset:])
        if motions:
            reading = labeller.read(fresh.views, len(fresh))
        elif onset is not None and self.options.relearning and len(memory) >= FEWEST_ROWS:
            broken = broken_views(labeller, reading, onset)
            reading = labeller.read_codes(reading.codes.without(broken))
        fresh.labels = labeller.ids[reading.clusters]
        self.sample, self.strangeness = join([memory, fresh]), reading.strangeness
        for name, motion in motions.items():
            self.sample.views[name] = motion.forward(self.sample.views[name])
        for view in broken:
            self.sample.erase(labeller.view_names[view], len(memory) + (onset or 0))
        self.relearned = bool(broken)
        self.is_suspicious &= not (broken or motions)
        # Nothing ties a row that has only new views to the clusters.
        self._keep(np.append(np.ones(len(memory), bool), reading.legible))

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
        self._keep(np.any([present_rows(data) for data in self.sample.views.values()], axis=0))
        for _ in range(SCREENINGS):
            views = {
                name: data for name, data in self.sample.views.items() if present_rows(data).any()
            }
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
        labels = self.sample.labels
        if self.is_suspicious and self.options.births:
            grouping = Grouping(embedding, labels, self.old, self.rng)
            newborn = add_concepts(grouping, self.strangeness, self.rng, self.options)
            if newborn.any():
                self._make_room(grouping, np.where(newborn, self.step, self.register.born[labels]))
                labels[newborn] = NO_CLUSTER
                return grouping.groups, True
        return self._regroup(embedding) if self.is_open else renumbered(labels), False

    def _regroup(self, embedding: np.ndarray) -> np.ndarray:
        """Solve again for the live clusters, if the fresh rows show them all."""
        groups, live = renumbered(self.sample.labels), ~self.register.dormant[self.sample.labels]
        count = len(np.unique(groups[live]))
        if not is_mixed(groups[self.old :], count) and not (live.all() and count == 1):
            return groups
        if self.clusters == "auto":
            return self._recount(embedding, groups, count) if live.all() else groups
        if live.all():
            return self._solve(embedding, self.clusters, groups)
        if self._is_refining or count < 3:
            return groups
        # The dormant clusters may be gone for good, so the live ones get the whole count first.
        groups[live] = len(groups) + self._solve(embedding[live], self.clusters, groups[live])
        grouping = Grouping(embedding, groups, self.old, self.rng)
        self._make_room(grouping, live)
        return grouping.groups

    def _recount(self, embedding: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        if self.old < max(COUNTING_ROWS, COUNTING_PER_CLUSTER * count):
            found = self._solve(embedding, "auto", groups)
            if not 0 < abs(found.max() + 1 - count) <= RECOUNT * count:
                return found
        return self._solve(embedding, count, groups)

    def _solve(
        self, embedding: np.ndarray, count: ClusterCount, warm: np.ndarray | None
    ) -> np.ndarray:
        return read_out(embedding, count, self.rng, self.options, warm)

    def _make_room(self, grouping: Grouping, cohorts: np.ndarray) -> None:
        """Keep to a fixed count. Distinct clusters need not make room for dormant ones."""
        if self.clusters != "auto":
            dormant = int(self.register.dormant[np.unique(self.sample.labels)].sum())
            grouping.merge_down(self.clusters, self.clusters + dormant, cohorts)

    @property
    def _is_refining(self) -> bool:
        """Whether the stream has shown nothing new since its first clusters were found."""
        return self.old > 0 and bool(np.ptp(self.register.born) == 0)

    def _align(self, found: np.ndarray, births: bool) -> Alignment:
        forced = self._is_refining and not births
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
