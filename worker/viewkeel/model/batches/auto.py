"""The default model for `batches` streams: label at once, and learn only when there is cause."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import ClassVar

import msgspec
import numpy as np

from viewkeel import limits
from viewkeel.model.base import BatchModel
from viewkeel.model.batches.attention import Attention
from viewkeel.model.batches.census import Census
from viewkeel.model.batches.labelling.encoder import encode
from viewkeel.model.batches.labelling.glance import Glance, Glimpse
from viewkeel.model.batches.labelling.labeller import Labeller
from viewkeel.model.batches.labelling.verdict import Verdict, judge
from viewkeel.model.batches.learning.novelty import SMALL_PART
from viewkeel.model.batches.learning.partition import Partitioner
from viewkeel.model.batches.learning.recall import Case, recall
from viewkeel.model.batches.learning.review import Findings, review
from viewkeel.model.batches.learning.shortcut import fit_glance
from viewkeel.model.batches.memory import LEARNING_BYTES, RESTING_BYTES, Inbox, capacity, thinned
from viewkeel.model.batches.options import BatchOptions
from viewkeel.model.batches.roster import Roster
from viewkeel.model.batches.sample import Sample, join
from viewkeel.model.batches.schedule import Schedule
from viewkeel.model.batches.watch import ALARM, SUSPICION, Watch
from viewkeel.model.identity import Register
from viewkeel.model.matrices import present_rows
from viewkeel.model.outcome import TYPICAL_ITEMS, ClusterSummary, Event, Figures, Labelling, Update
from viewkeel.model.stages.clustering.kmeans import group_means
from viewkeel.model.stages.linalg import sample_rows, squared_lengths
from viewkeel.model.stages.threads import one_blas_thread
from viewkeel.model.types import NO_CLUSTER, ItemId, Views

MINIMUM_PER_CLUSTER = 3
WARMUP_PER_CLUSTER, FEWEST_WARMUP_ROWS, MOST_WARMUP_ROWS = 100, 200, 2_000
# The count that sizes are planned for while a free count is still unknown.
NOMINAL_CLUSTERS = 16
# A new view is learned once this many rows have shown it beside a known one.
NEW_VIEW_ROWS = 100


class AutoBatches(BatchModel, tag="auto-batches"):
    Options: ClassVar[type[BatchOptions]] = BatchOptions

    roster: Roster = msgspec.field(default_factory=Roster)
    register: Register = msgspec.field(default_factory=Register)
    census: Census = msgspec.field(default_factory=Census)
    schedule: Schedule = msgspec.field(default_factory=Schedule)
    inbox: Inbox = msgspec.field(default_factory=Inbox)
    memory: Sample = msgspec.field(default_factory=lambda: Sample.of({}, []))
    labeller: Labeller | None = None
    watch: Watch = msgspec.field(default_factory=Watch)
    new_view_rows: int = 0
    glance: Glance | None = None
    attention: Attention = msgspec.field(default_factory=Attention)

    @cached_property
    def options(self) -> BatchOptions:
        return BatchOptions.of(self.spec)

    @property
    def view_widths(self) -> Mapping[str, int]:
        return self.roster.widths

    @property
    def learned_widths(self) -> Mapping[str, int]:
        learned = self.labeller.view_names if self.labeller else []
        return {name: width for name, width in self.view_widths.items() if name in learned}

    @property
    def gains_views(self) -> bool:
        return True

    @property
    def is_warm(self) -> bool:
        return self.labeller is not None

    @property
    def scans_values(self) -> bool:
        return self.glance is not None

    @property
    def minimum_rows(self) -> int:
        return MINIMUM_PER_CLUSTER * self._count

    @property
    def warmup_rows(self) -> int:
        return min(max(WARMUP_PER_CLUSTER * self._count, FEWEST_WARMUP_ROWS), MOST_WARMUP_ROWS)

    def predict(self, views: Views, *, by_view: bool = False) -> Labelling:
        rows = next(iter(views.values())).shape[0]
        if self.labeller is None:
            return Labelling(np.full(rows, NO_CLUSTER), np.zeros(rows, np.float32))
        verdict = judge(self.labeller, views, self._glimpse(views), np.full(rows, by_view))
        return self._labelling(verdict, by_view)

    def update(self, views: Views, ids: list[ItemId], *, by_view: bool = False) -> Update:
        limits.require_at_most(limits.VIEWS, len({*views, *self.view_widths}), "views")
        verdict = self._observe(views, len(ids), by_view)
        events = self._take_in(views, ids, verdict)
        figures = Figures(cluster_sizes={}, view_weights={}, drift=self.watch.drift)
        if events or self._is_review_due():
            events += self._review(figures, retiring=bool(events))
            verdict = None
        labelling = (
            self._labelling(verdict, by_view) if verdict else self.predict(views, by_view=by_view)
        )
        if self.labeller is not None:
            given = np.bincount(labelling.labels + 1, minlength=len(self.register.born) + 1)[1:]
            events += self.census.count(given, self.register)
            listed = np.flatnonzero(given | self.register.is_live)
            figures.cluster_sizes = dict(zip(listed.tolist(), given[listed].tolist(), strict=True))
            figures.view_weights = self.labeller.view_weights
        self.steps += 1
        return Update(ids=ids, labelling=labelling, figures=figures, events=events)

    def drop_views(self, names: Collection[str]) -> None:
        for name in names:
            del self.roster.widths[name], self.roster.absent_rows[name]
        self.memory = self.memory.only(self.view_widths)
        blocks = (block.only(self.view_widths) for block in self.inbox.blocks)
        self.inbox.blocks, self.new_view_rows = [block for block in blocks if len(block)], 0

    def summaries(self) -> list[ClusterSummary]:
        points, labels = self.remembered()
        centres = group_means(points, labels, len(self.register.born))
        order, ids = np.argsort(squared_lengths(points - centres[labels])), self.memory.ids
        return [
            ClusterSummary(
                label=label,
                size=int(self.census.sizes[label]),
                age=self.register.age(label, self.steps),
                typical_ids=[ids[row] for row in order[labels[order] == label][:TYPICAL_ITEMS]],
                dormant=bool(self.register.dormant[label]),
            )
            for label in self.register.known.tolist()
        ]

    def remembered(self) -> tuple[np.ndarray, np.ndarray]:
        if self.labeller is None:
            return np.zeros((0, 2), np.float32), self.memory.labels
        encoder = self.labeller.encoder
        codes = encode(encoder.projections, self.memory.views, len(self.memory))
        return encoder.embed(codes), self.memory.labels

    @property
    def _count(self) -> int:
        if self.spec.clusters != "auto":
            return self.spec.clusters
        return NOMINAL_CLUSTERS if self.labeller is None else len(self.labeller.ids)

    def _glimpse(self, views: Views) -> Glimpse | None:
        return self.glance.look(views) if self.glance else None

    def _observe(self, views: Views, rows: int, by_view: bool) -> Verdict | None:
        """Judge a batch, and show it to the watch."""
        if self.labeller is None:
            return None
        chosen = np.ones(rows, bool)
        if glimpse := self._glimpse(views):
            wary = self.watch.strain >= SUSPICION
            chosen = self.attention.choose(glimpse, len(self.labeller.ids), self.steps, wary=wary)
        verdict = judge(self.labeller, views, glimpse, chosen | by_view)
        self.watch.observe(self.labeller, verdict.reading, chosen[verdict.read])
        return verdict

    def _labelling(self, verdict: Verdict, by_view: bool) -> Labelling:
        assert self.labeller is not None
        fits = verdict.legible & ~(verdict.outliers & self.options.outliers)
        return Labelling(
            np.where(fits, self.labeller.ids[verdict.clusters], NO_CLUSTER),
            np.where(fits, verdict.confidence, 0),
            self.labeller.each_view(verdict.reading.codes) if by_view else {},
        )

    def _take_in(self, views: Views, ids: list[ItemId], verdict: Verdict | None) -> list[Event]:
        """Note a batch, and keep it if a review may follow. The events tell of retired views."""
        learned = self.labeller.view_names if self.labeller else []
        present = {name: present_rows(data) for name, data in views.items() if name not in learned}
        if verdict is None:
            usable = np.any(list(present.values()), axis=0)
        else:
            usable = linked = verdict.legible
            if present:
                new = np.any(list(present.values()), axis=0)
                self.new_view_rows += int(np.count_nonzero(new & linked))
                usable = linked | new
            present |= zip(learned, verdict.present.T, strict=True)
        rows = np.flatnonzero(usable)
        events = self.roster.observe(views, present, len(rows))
        self.schedule.rows += len(rows)
        expected = bool(events) or self._is_review_expected()
        suspicious = self.options.watch and self.watch.strain >= SUSPICION
        if not expected and (not suspicious or self.inbox.is_full(self._count)):
            self.inbox.blocks.clear()
        if (expected or suspicious) and len(rows):
            if len(rows) > capacity(self._count):
                rows = rows[sample_rows(len(rows), capacity(self._count), self.rng())]
            kept = {name: data[rows] for name, data in views.items() if name in self.view_widths}
            self.inbox.add(Sample.of(kept, [ids[row] for row in rows.tolist()]))
        return events

    def _is_review_expected(self) -> bool:
        return (
            self.schedule.due is not None
            or self.new_view_rows > 0
            or self.roster.is_fading
            or self._is_alarmed()
        )

    def _is_alarmed(self) -> bool:
        return self.options.watch and self.watch.strain >= ALARM

    def _is_review_due(self) -> bool:
        if self.labeller is None:
            return len(self.inbox) >= self.minimum_rows
        if not self.inbox.blocks:
            return False
        return (
            (self._is_alarmed() and len(self.inbox) >= self.schedule.patience)
            or self.schedule.is_due(suspicious=self.watch.strain >= SUSPICION)
            or self.new_view_rows >= NEW_VIEW_ROWS
            or (self._is_review_expected() and self.inbox.is_full(self._count))
        )

    @one_blas_thread()
    def _review(self, figures: Figures, *, retiring: bool) -> list[Event]:
        fresh = join(self.inbox.blocks).only(self.view_widths)
        memory = self.memory.only(self.view_widths)
        before = self.labeller.view_names if self.labeller else []
        if not len(memory):
            # The stream has only begun, or has retired every view that the memory had.
            self.labeller, self.memory, self.schedule.due = None, Sample.of({}, []), 0
            self.inbox, self.glance = Inbox([fresh]), None
            if len(fresh) < self.minimum_rows:
                return []
        rng = self.rng()
        partitioner = Partitioner(
            clusters=self.spec.clusters,
            options=self.options,
            register=self.register,
            rng=rng,
            step=self.steps,
            is_open=self.schedule.is_open and not (retiring or self.new_view_rows),
            settled_rows=self.schedule.reviewed - self.schedule.upheaval,
            # A hint is enough: this review would absorb a class that has only begun to show.
            is_suspicious=self.watch.strain >= SUSPICION / 2,
        )
        if self.labeller is None:
            case = Case.first(fresh)
        else:
            case = recall(memory, fresh, self.labeller, rng, self.options)
        findings = review(case, partitioner)
        added = [name for name in findings.labeller.view_names if before and name not in before]
        self._adopt(findings, case.sample, views_changed=retiring or bool(added) or case.relearned)
        alignment = findings.alignment
        figures.alignment_quality = alignment.quality
        figures.changed, figures.churn = alignment.changed, alignment.churn
        figures.solver = {"reviewed_rows": len(alignment.labels)}
        return [Event("view-added", view=name) for name in added] + alignment.events

    def _adopt(self, findings: Findings, memory: Sample, *, views_changed: bool) -> None:
        schedule, first = self.schedule, self.labeller is None
        self.labeller = findings.labeller
        projections = self.labeller.encoder.projections
        memory = memory.narrowed([name for name, view in projections.items() if view.is_precise])
        # Rows that never varied give no axes, and so no evidence: only the schedule can end that.
        blind = not any(view.axes.any() for view in projections.values())
        first |= blind
        upheaval = first or findings.newborn > 0 or views_changed
        if upheaval or self._is_alarmed():
            schedule.restart(0 if blind else len(self.inbox), in_vain=not upheaval)
        # After births a fixed count has to be shared out again, and a free one only after many.
        if first or findings.newborn > (SMALL_PART if self.spec.clusters == "auto" else 0):
            schedule.reopen(capacity(self._count))
        elif findings.newborn or (views_changed and schedule.rows > self.warmup_rows):
            schedule.open_until = 0
        churn = 1 if upheaval else findings.alignment.churn
        schedule.plan(len(memory), capacity(self._count) * self.options.schedule, churn)

        at_rest = schedule.due is None and self.options.glance
        self.glance = fit_glance(self.labeller, memory, self.rng()) if at_rest else None
        memory = memory.compacted()
        budget = RESTING_BYTES if schedule.due is None else LEARNING_BYTES
        rows = capacity(len(self.labeller.ids), memory.nbytes / len(memory), budget)
        self.memory = thinned(memory, rows, balance=self.options.balance)
        self.census.reset(self.memory.labels, findings.alignment.events, self.register)
        self.watch = self.watch.restarted(self.labeller, findings.strays)
        self.inbox, self.attention, self.new_view_rows = Inbox(), Attention(), 0
