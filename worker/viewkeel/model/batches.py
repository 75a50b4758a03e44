"""The default model for `batches` streams: label at once, and refit only when there is cause."""

from collections.abc import Collection, Mapping
from typing import ClassVar

import msgspec
import numpy as np

from viewkeel import limits
from viewkeel.model import core as shared
from viewkeel.model import parameters as tuned
from viewkeel.model.base import BatchModel
from viewkeel.model.change.detector import drift
from viewkeel.model.change.drift import are_unrelated, diagnose
from viewkeel.model.embedding.fusion import embed, fit_fusion
from viewkeel.model.embedding.projection import Code, encode, fit_projection
from viewkeel.model.identity import register as registry
from viewkeel.model.linalg import sample_rows
from viewkeel.model.matrices import present_rows, stack_rows
from viewkeel.model.memory import exemplars, pool
from viewkeel.model.outcome import TYPICAL_ITEMS, ClusterSummary, Event, Figures, Labelling, Update
from viewkeel.model.prediction import Prediction, answer, labelling, predict
from viewkeel.model.schema import BatchMemory, Core, Exemplars, Fusion, KnownView, Unexplained
from viewkeel.model.spec import NoOptions
from viewkeel.model.threads import one_blas_thread
from viewkeel.model.types import NO_CLUSTER, ItemId, Views


class AutoBatches(BatchModel, tag="auto-batches"):
    Options: ClassVar = NoOptions

    core: Core = msgspec.field(default_factory=Core)
    memory: BatchMemory = msgspec.field(default_factory=BatchMemory)

    @property
    def view_widths(self) -> Mapping[str, int]:
        return {name: view.columns for name, view in self.memory.views.items()}

    @property
    def learned_widths(self) -> Mapping[str, int]:
        return {name: view.columns for name, view in self.memory.views.items() if view.projection}

    @property
    def gains_views(self) -> bool:
        return True

    @property
    def is_warm(self) -> bool:
        return self.core.predictor is not None

    @property
    def minimum_rows(self) -> int:
        return tuned.MINIMUM_PER_CLUSTER * self._count

    @property
    def warmup_rows(self) -> int:
        return int(np.clip(tuned.WARMUP_PER_CLUSTER * self._count, *tuned.WARMUP_ROWS))

    def predict(self, views: Views, *, by_view: bool = False) -> Labelling:
        rows = next(iter(views.values())).shape[0]
        if (predictor := self.core.predictor) is None:
            return Labelling(np.full(rows, NO_CLUSTER), np.zeros(rows, np.float32))
        return answer(predictor, self._encode(views, rows), [*self.learned_widths] if by_view else [])

    def update(self, views: Views, ids: list[ItemId], *, by_view: bool = False) -> Update:
        limits.require_at_most(limits.VIEWS, len({*views, *self.view_widths}), "views")
        core, figures = self.core, Figures(cluster_sizes={}, view_weights={})
        arrivals = core.rows + np.arange(len(ids))
        core.rows += len(ids)
        events, is_usable = self._note_views(views, len(ids))
        views = {name: data for name, data in views.items() if name in self.memory.views} or views
        prediction = self._predict(views, len(ids))
        guesses, newborns = np.full(len(ids), NO_CLUSTER), []
        if prediction:
            doubtful = shared.observe(core, prediction, arrivals)
            guesses = np.where(prediction.scores < core.predictor.doubt, NO_CLUSTER, prediction.nearest)
            rows = exemplars.exemplars_of(views, ids, guesses, arrivals, doubtful)
            newborns = shared.give_births(core, self.spec, rows, prediction, doubtful)
        self._keep_recent(views, ids, guesses, arrivals, is_usable)

        refitted = None
        if self._is_refit_due():
            more, refitted = self._refit(newborns, figures)
            events += more
            prediction = self._predict(views, len(ids))
            if tuned.GRAPH_LABELS:
                own = (refitted.arrivals >= arrivals[0]) & (refitted.labels >= 0)
                prediction.nearest[refitted.arrivals[own] - arrivals[0]] = refitted.labels[own]
        elif newborns:
            events += [shared.adopt(core, self.steps, newborn) for newborn in newborns]
            born = [newborn.rows for newborn in newborns]
            self.memory.exemplars = exemplars.union([*born, self.memory.exemplars])
            prediction = self._predict(views, len(ids))

        found = labelling(core.predictor, prediction) if prediction else self.predict(views)
        if by_view:
            found.by_view = self.predict(views, by_view=True).by_view
        if prediction:
            is_sure = (found.labels != NO_CLUSTER) & (prediction.scores >= core.predictor.doubt)
            registry.note_seen(core.register, found.labels[is_sure], arrivals[is_sure])
            events += self._age(found.labels, figures)
        self.steps += 1
        return Update(ids=ids, labelling=found, figures=figures, events=events)

    def drop_views(self, names: Collection[str]) -> None:
        memory = self.memory
        memory.views = {name: view for name, view in memory.views.items() if name not in names}
        memory.exemplars = exemplars.with_only(memory.exemplars, memory.views)
        memory.recent = [exemplars.with_only(block, memory.views) for block in memory.recent]
        self.core.pool = []

    def summaries(self) -> list[ClusterSummary]:
        (points, labels), ids = self.remembered(), exemplars.ids_of(self.memory.exemplars)
        order = shared.typical(points, labels) if len(labels) else labels
        return shared.summaries(self.core, self.steps, ids, labels, order)

    def remembered(self) -> tuple[np.ndarray, np.ndarray]:
        kept = self.memory.exemplars
        if self.core.predictor is None:
            return np.zeros((0, 2), np.float32), kept.labels
        return embed(self.core.predictor.fusion, self._encode(kept.views, len(kept)))[0], kept.labels

    @property
    def _count(self) -> int:
        if self.spec.clusters != "auto":
            return self.spec.clusters
        return len(self.core.register.ids) if self.is_warm else tuned.NOMINAL_CLUSTERS

    def _encode(self, views: Views, rows: int) -> list[Code]:
        learned = [(name, view.projection) for name, view in self.memory.views.items()]
        return [encode(own, views.get(name), rows, len(own.gains)) for name, own in learned if own]

    def _predict(self, views: Views, rows: int) -> Prediction | None:
        predictor = self.core.predictor
        return predictor and predict(predictor, self._encode(views, rows))

    def _note_views(self, views: Views, rows: int) -> tuple[list[Event], np.ndarray]:
        """Retire the views long absent. Also says which rows have any view."""
        known, now = self.memory.views, self.core.rows
        present = {name: present_rows(data) for name, data in views.items()}
        none = [np.zeros(rows, bool)]
        is_legible = np.any([present[n] for n in self.learned_widths if n in present] + none, axis=0)
        for name, has_view in present.items():
            if has_view.any():
                view = known.setdefault(name, KnownView(views[name].shape[1], now))
                view.last_arrival = now
                view.linked_rows += int(np.count_nonzero(has_view & is_legible))
        silence = {name: now - view.last_arrival for name, view in known.items()}
        learned = self.learned_widths
        if 0 not in silence.values():
            gone = []
        elif min((silence[name] for name in learned), default=0) >= tuned.UNKNOWN_ROWS:
            gone = list(learned)
        else:
            gone = [name for name in known if silence[name] >= tuned.LIFETIME_ROWS]
        if gone:
            self.drop_views(gone)
            self.core.predictor = self.core.refitted_for = None
        return [Event("view-retired", view=name) for name in gone], np.any(list(present.values()), axis=0)

    def _keep_recent(self, views, ids, guesses, arrivals, is_usable) -> None:
        """A settled stream keeps no rows, so that its steps change little of its state."""
        core, recent = self.core, self.memory.recent
        is_wanted = (
            core.rows > shared.next_refit(core) - tuned.EXEMPLARS
            or core.refitted_for != self.spec
            or len(self.learned_widths) < len(self.memory.views)
            or core.detector.excess > tuned.ALARM / 4
        )
        if not is_wanted:
            recent.clear()
            return
        most = max(exemplars.capacity(self._count, views), self.minimum_rows)
        rows = np.flatnonzero(is_usable)
        rows = rows[sample_rows(len(rows), most, self.rng())]
        if len(rows):
            block = exemplars.exemplars_of(views, ids, guesses, arrivals, rows)
            exemplars.append(recent, block, exemplars.join)
        if sum(map(len, recent)) > 1.5 * most:
            whole = exemplars.join(recent)
            recent[:] = [exemplars.take(whole, np.arange(len(whole))[-most:])]

    def _is_refit_due(self) -> bool:
        memory = self.memory
        if not len(memory.exemplars):
            return sum(map(len, memory.recent)) >= self.minimum_rows
        has_new_view = any(
            not view.projection and view.linked_rows >= tuned.NEW_VIEW_ROWS for view in memory.views.values()
        )
        return has_new_view or shared.is_refit_due(self.core, self.spec, len(memory.exemplars))

    @one_blas_thread()
    def _refit(self, newborns: list[Unexplained], figures: Figures) -> list[Event]:
        core, memory, rng = self.core, self.memory, self.rng()
        for place, newborn in enumerate(newborns):
            newborn.rows.labels[:] = core.register.next_id + place
        rows = exemplars.union([memory.exemplars, *(n.rows for n in newborns), *memory.recent])
        rows, events = self._compensate(rows, rng)
        has_id = np.isin(rows.arrivals, memory.exemplars.arrivals)
        rows = exemplars.with_only(rows, [
            name for name, view in memory.views.items()
            if view.projection or view.linked_rows >= tuned.NEW_VIEW_ROWS or not has_id.any()
        ])
        has_id = np.isin(rows.arrivals, memory.exemplars.arrivals)
        if not has_id.any():
            core.began_at, core.refitted_for = int(rows.arrivals[0]), None
            rows.labels[:] = NO_CLUSTER
        if self.is_warm:
            events += [Event("view-added", view=n) for n in rows.views if not memory.views[n].projection]
        fusion, codes = self._fit_embedding(rows, rng)
        before = np.where(has_id, rows.labels, NO_CLUSTER)
        changes, found = shared.refit(core, self.spec, self.steps, rows, before, fusion, codes, rng, figures)
        rows.labels = labelling(core.predictor, found).labels
        inliers = np.flatnonzero(rows.labels != NO_CLUSTER)
        labels = rows.labels[inliers]
        place = registry.places(core.register, labels)
        sizes = np.maximum(core.register.sizes[place], np.bincount(place)[place])
        ageing = np.where(exemplars.view_counts(rows)[inliers] < len(rows.views), tuned.PARTIAL_AGEING, 1)
        most = exemplars.capacity(len(core.register.ids), rows.views)
        memory.exemplars = exemplars.take(rows, inliers[exemplars.thinned(labels, most, sizes, rng, ageing)])
        memory.recent = []
        shared.rescore_pool(core, lambda waiting: self._encode(waiting.views, len(waiting)))
        return events + changes, rows

    def _fit_embedding(self, rows: Exemplars, rng: np.random.Generator) -> tuple[Fusion, list[Code]]:
        for name, view in self.memory.views.items():
            view.projection = fit_projection(rows.views[name], rng) if name in rows.views else None
        names, codes = list(self.learned_widths), self._encode(rows.views, len(rows))
        structure = [self.memory.views[name].projection.structure for name in names]
        return fit_fusion(codes, structure, [self.spec.view_weights.get(name) for name in names]), codes

    def _compensate(self, rows: Exemplars, rng: np.random.Generator) -> tuple[Exemplars, list[Event]]:
        """Move the older rows along with a view that has moved, and erase one that has changed."""
        core, memory = self.core, self.memory
        if core.predictor is None or core.detector.excess < tuned.ALARM / 4:
            return rows, []
        onset = int(np.searchsorted(rows.arrivals, core.detector.onset))
        labelled = np.flatnonzero(rows.labels[:onset] != NO_CLUSTER)
        found = {}
        for name in self.learned_widths:
            data, projection = rows.views[name], memory.views[name].projection
            if diagnosis := diagnose(projection, data[labelled], rows.labels[labelled], data[onset:], rng):
                found[name] = diagnosis
        weights = dict(zip(self.learned_widths, core.predictor.fusion.view_weights, strict=True))
        sound = sum(weights[name] for name, d in found.items() if d.strain < tuned.ORDINARY and d.is_mixed)
        changed = [name for name, d in found.items() if d.is_unrelated or (d.strain > tuned.BROKEN and sound >= 0.45)]
        events = [Event("view-changed", view=name) for name in changed]
        if changed or any(d.motion for d in found.values()):
            core.pool = []
            rows.labels[onset:][~np.isin(rows.arrivals[onset:], memory.exemplars.arrivals)] = NO_CLUSTER
        if sum(weights[name] for name in changed) > 0.55:
            fresh, earlier = exemplars.take(rows, np.arange(onset, len(rows))), memory.shelved
            fresh.labels[:] = NO_CLUSTER
            is_back = all(name in earlier.views and not are_unrelated(earlier.views[name], fresh.views[name], rng) for name in changed)
            memory.shelved = exemplars.take(memory.exemplars, np.flatnonzero(memory.exemplars.arrivals < core.detector.onset))
            memory.exemplars = exemplars.take(earlier, np.flatnonzero(np.isin(earlier.labels, core.register.ids) & is_back))
            core.began_at = core.detector.onset
            return exemplars.union([memory.exemplars, fresh]), events
        for name, diagnosis in found.items():
            data = rows.views[name]
            if diagnosis.motion:
                rows.views[name] = np.vstack([diagnosis.motion.applied(data[:onset]), data[onset:]])
            elif name in changed:
                rows.views[name] = stack_rows([onset, data[onset:]])
        return rows, events

    def _age(self, labels: np.ndarray, figures: Figures) -> list[Event]:
        core, register = self.core, self.core.register
        register.sizes += registry.count(register, labels)
        events = shared.forget(core, registry.age(register, core.rows, core.began_at))
        if any(event.kind == "expiry" for event in events):
            kept = self.memory.exemplars
            self.memory.exemplars = exemplars.take(kept, np.flatnonzero(np.isin(kept.labels, register.ids)))
        shared.describe(core, labels, figures)
        figures.view_weights = dict(zip(self.learned_widths, core.predictor.fusion.view_weights.tolist(), strict=True))
        return events
