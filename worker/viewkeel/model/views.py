"""The default model for `views` streams: the shared core, with a table of its items' codes."""

from typing import ClassVar

import msgspec
import numpy as np

from viewkeel.errors import InputError
from viewkeel.model import core as shared
from viewkeel.model import parameters as tuned
from viewkeel.model.base import ViewModel
from viewkeel.model.embedding.fusion import embed, fit_fusion
from viewkeel.model.embedding.projection import Code, encode
from viewkeel.model.identity import register as registry
from viewkeel.model.linalg import sample_rows
from viewkeel.model.matrices import present_rows
from viewkeel.model.memory import exemplars, table
from viewkeel.model.memory.items import grown, match_items
from viewkeel.model.outcome import ClusterSummary, Event, Figures, Labelling, Update
from viewkeel.model.prediction import Prediction, answer, labelling, predict
from viewkeel.model.schema import Core, Exemplars, Fusion, Layer
from viewkeel.model.spec import NoOptions
from viewkeel.model.threads import one_blas_thread
from viewkeel.model.types import NO_CLUSTER, ItemId, Matrix, Views


class AutoViews(ViewModel, kw_only=True, tag="auto-views"):
    """An item's place in the table serves as its arrival."""

    Options: ClassVar = NoOptions

    core: Core = msgspec.field(default_factory=Core)
    layers: list[Layer] = []

    @property
    def takes_batches(self) -> bool:
        return True

    @property
    def view_widths(self) -> dict[str, int]:
        named = table.by_name(self.layers).items()
        return {name: layer.projection.columns for name, layer in named if layer.projection}

    def update(self, name: str, data: Matrix, ids: list[ItemId]) -> Update:
        items, places = match_items(self.ids, ids)
        known = table.by_name(self.layers).get(name)
        others = 0 if known is None else len(np.setdiff1d(np.flatnonzero(known.present), places))
        if others and self.view_widths[name] != data.shape[1]:
            raise InputError(
                f"view {name!r} had {self.view_widths[name]} columns and now has "
                f"{data.shape[1]}: send it for all its items, or under another name",
                "shape",
            )
        with one_blas_thread():
            layer = known if others else table.new_layer(name, data, places, self.rng())
        if not (present_rows(data) if others else layer.present).any():
            raise InputError(f"every row of view {name!r} is missing")
        if others:
            table.store(layer, data, places)
        elif known is None:
            self.layers.append(layer)
        else:
            self.layers = [layer if old is known else old for old in self.layers]
        step = self._step(items, places, is_whole=len(ids) > tuned.GROWTH * others)
        return self._listing(np.arange(len(items)), *step)

    def add_items(self, views: Views, ids: list[ItemId]) -> Update:
        items, places = match_items(self.ids, ids)
        for name, data in views.items():
            if len(rows := np.flatnonzero(present_rows(data))):
                table.store(table.by_name(self.layers)[name], data[rows], places[rows])
        before = grown(self.labels, len(items))
        step = self._step(items, places, is_whole=False)
        changed = np.setdiff1d(np.flatnonzero(self.labels != before), places)
        return self._listing(np.concatenate([places, changed]), *step)

    def predict(self, views: Views, *, by_view: bool = False) -> Labelling:
        assert self.core.predictor is not None
        rows = next(iter(views.values())).shape[0]
        names = [next(iter(layer.shares)) if layer.projection else None for layer in self.layers]
        codes = [
            encode(layer.projection, views.get(name or ""), rows, layer.codes.shape[1])
            for name, layer in zip(names, self.layers, strict=True)
        ]
        return answer(self.core.predictor, codes, names if by_view else [])

    def summaries(self) -> list[ClusterSummary]:
        order = np.argsort(-self.confidence, kind="stable")
        return shared.summaries(self.core, self.steps, self.ids, self.labels, order)

    def remembered(self) -> tuple[np.ndarray, np.ndarray]:
        if self.core.predictor is None:
            return np.zeros((0, 0), np.float32), self.labels
        sample = self._sample(self.rng())
        points = embed(self.core.predictor.fusion, table.codes_of(self.layers, sample))[0]
        return points, self.labels[sample]

    def _step(self, items: list[ItemId], places: np.ndarray, *, is_whole: bool) -> tuple[Figures, list[Event]]:
        """Label the items at `places`, whose rows are in the table, and refit if there is cause."""
        core, before = self.core, grown(self.labels, len(items), NO_CLUSTER)
        self.ids, self.labels = items, before.copy()
        self.confidence, self.steps = grown(self.confidence, len(items)), self.steps + 1
        arrivals = core.rows + np.arange(len(places))
        core.rows += len(places)
        figures, events, newborns = Figures(cluster_sizes={}, view_weights={}), [], []
        if not is_whole:
            prediction = self._label(places)
            doubtful = shared.observe(core, prediction, arrivals)
            registry.note_seen(core.register, prediction.nearest[prediction.nearest >= 0], arrivals[prediction.nearest >= 0])
            rows = exemplars.exemplars_of({}, [items[p] for p in places.tolist()], places, arrivals, doubtful)
            newborns = shared.give_births(core, self.spec, rows, prediction, doubtful)
        if is_whole or shared.is_refit_due(core, self.spec, min(len(items), tuned.EXEMPLARS)):
            events = self._refit(before, figures, is_whole)
        elif newborns:
            founders = [newborn.rows.labels for newborn in newborns]
            events = [shared.adopt(core, self.steps, newborn) for newborn in newborns]
            self._label(np.concatenate([places, *founders]))
        core.register.sizes = registry.count(core.register, self.labels)
        compared = (before != NO_CLUSTER) & (self.labels != NO_CLUSTER)
        figures.changed = int(np.count_nonzero(compared & (before != self.labels)))
        figures.churn = figures.changed / max(int(compared.sum()), 1)
        return figures, events

    def _listing(self, places: np.ndarray, figures: Figures, events: list[Event]) -> Update:
        assert self.core.predictor is not None
        found = Labelling(self.labels[places], self.confidence[places])
        shared.describe(self.core, found.labels, figures)
        figures.view_weights = table.weights_by_name(self.layers, self.core.predictor.fusion.view_weights)
        ids = [self.ids[place] for place in places.tolist()]
        return Update(ids=ids, labelling=found, figures=figures, events=events)

    def _label(self, places: np.ndarray) -> Prediction:
        assert self.core.predictor is not None
        prediction = predict(self.core.predictor, table.codes_of(self.layers, places))
        found = labelling(self.core.predictor, prediction)
        self.labels[places], self.confidence[places] = found.labels, found.confidence
        return prediction

    def _sample(self, rng: np.random.Generator) -> np.ndarray:
        seen = table.seen_items(self.layers, len(self.ids))
        count = len(self.core.register.ids) if self.spec.clusters == "auto" else self.spec.clusters
        labels = self.labels[seen]
        kept = exemplars.thinned(labels, exemplars.capacity(count, {}), np.bincount(labels + 1)[labels + 1], rng)
        return seen[kept]

    def _fuse(self, sample: np.ndarray) -> tuple[Fusion, list[Code]]:
        layers, weights = self.layers, self.spec.view_weights
        given = [weights.get(next(iter(layer.shares))) if layer.projection else None for layer in layers]
        shares, codes = [sum(layer.shares.values()) for layer in layers], table.codes_of(layers, sample)
        return fit_fusion(codes, [layer.structure for layer in layers], given, np.array(shares)), codes

    def _refit(self, before: np.ndarray, figures: Figures, is_whole: bool) -> list[Event]:
        core, rng = self.core, self.rng()
        with one_blas_thread():
            self.layers = [table.refitted(layer, rng) for layer in self.layers]
            sample = self._sample(rng)
            fusion, codes = self._fuse(sample)
            if len(self.layers) > tuned.LAYERS:
                self.layers = table.folded(self.layers, fusion.view_weights, sample)
                fusion, codes = self._fuse(sample)
            rows = exemplars.exemplars_of({}, self.ids, self.labels, np.full(len(self.ids), core.rows), sample)
            if is_whole:
                core.refitted_for, core.pool = None, []
            events, found = shared.refit(core, self.spec, self.steps, rows, before[sample], fusion, codes, rng, figures)
        for run in table.runs(len(self.ids)):
            self._label(run)
        own = labelling(core.predictor, found)
        self.labels[sample], self.confidence[sample] = own.labels, own.confidence
        shared.rescore_pool(core, lambda rows: table.codes_of(self.layers, rows.labels))
        unused = registry.count(core.register, self.labels) == 0
        return events + shared.forget(core, registry.expire(core.register, unused))
