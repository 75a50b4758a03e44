"""The default model for streams of views."""

from collections import defaultdict
from typing import ClassVar

import msgspec
import numpy as np

from viewkeel.errors import InputError
from viewkeel.model.outcome import Figures, Labelling, Update
from viewkeel.model.stages.clustering.readout import read_out
from viewkeel.model.stages.fuse import Fusion, fit_fusion
from viewkeel.model.stages.linalg import TINY, sample_rows, squared_distances
from viewkeel.model.types import NO_CLUSTER, ItemId, Matrix, Views
from viewkeel.model.views.items import grown, match_items
from viewkeel.model.views.labelling import label_items
from viewkeel.model.views.layers import Layer, bounded, codes_of, seen_items, with_view
from viewkeel.model.views.options import ViewOptions
from viewkeel.model.views.roster import RosterModel

# The clusters are found on a sample of this size, or larger where there are many of them.
SAMPLE_ROWS = 5_000
SAMPLE_ROWS_PER_CLUSTER = 20


class AutoViews(RosterModel, kw_only=True, tag="auto-views"):
    Options: ClassVar = ViewOptions

    layers: list[Layer] = msgspec.field(default_factory=list)

    @property
    def options(self) -> ViewOptions:
        return ViewOptions.of(self.spec)

    @property
    def takes_batches(self) -> bool:
        return True

    @property
    def view_widths(self) -> dict[str, int]:
        layers = [(layer.shares, layer.projection) for layer in self.layers]
        return {name: own.columns for names, own in layers if own for name in names}

    def update(self, name: str, data: Matrix, ids: list[ItemId]) -> Update:
        options, rng = self.options, self.rng()
        items, places = match_items(self.ids, ids)
        layers = with_view(self.layers, name, data, places, len(items), rng, options)
        if not layers[-1].present[places].any():
            raise InputError(f"every row of view {name!r} is missing")

        sample, fusion = self._fuse(layers, rng)
        embedding = fusion.embed(*codes_of(layers, sample))
        warm = grown(self.labels, len(items), NO_CLUSTER)[sample] if options.warm else None
        clusters = read_out(embedding, self.spec.clusters, rng, options, warm)
        found = label_items(layers, fusion, sample, clusters, rng, outliers=options.outliers)

        self.layers = bounded(layers, fusion.view_weights, sample, options)
        return self.conclude(items, found, _weights_by_name(layers, fusion), solver={})

    def add_items(self, views: Views, ids: list[ItemId]) -> Update:
        items, places = match_items(self.ids, ids)
        found, (_, fusion) = self.predict(views), self._fuse(self.layers, self.rng())
        self.layers = [layer.grown(len(items)) for layer in self.layers]
        for layer in self.layers:
            if layer.projection and (name := next(iter(layer.shares))) in views:
                codes, present, leftover = layer.projection.sketch(views[name])
                layer.stored, rows = grown(layer.stored, len(items)), places[present]
                layer.present[rows], layer.leftover[rows] = True, leftover[present]
                layer.store(rows, codes[present])
        self.ids, self.steps = items, self.steps + 1
        self.labels = grown(self.labels, len(items))
        self.confidence = grown(self.confidence, len(items))
        self.labels[places], self.confidence[places] = found.labels, found.confidence
        sizes = {
            label: int((found.labels == label).sum()) for label in self.register.known.tolist()
        }
        figures = Figures(cluster_sizes=sizes, view_weights=_weights_by_name(self.layers, fusion))
        return Update(ids=list(ids), labelling=found, figures=figures)

    def predict(self, views: Views, *, by_view: bool = False) -> Labelling:
        """A row takes the label of the nearest item."""
        sample, fusion = self._fuse(self.layers, self.rng())
        rows = next(iter(views.values())).shape[0]
        codes, present = codes_of(self.layers, np.zeros(rows, int))
        present[:] = False
        for at, layer in enumerate(self.layers):
            if layer.projection and (name := next(iter(layer.shares))) in views:
                codes[at], present[:, at] = layer.projection.encode(views[name])
        known = fusion.embed(*codes_of(self.layers, sample))
        distances = squared_distances(fusion.embed(codes, present), known)
        labels = np.where(present.any(axis=1), self.labels[sample][distances.argmin(1)], NO_CLUSTER)
        nearness = np.clip(1 - distances.min(axis=1) / (distances.mean(axis=1) + TINY), 0, 1)
        alone = {name: self.predict({name: views[name]}).labels for name in views if by_view}
        return Labelling(labels, nearness * (labels != NO_CLUSTER), alone)

    def remembered(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.layers:
            return np.zeros((0, 0), np.float32), self.labels
        sample, fusion = self._fuse(self.layers, self.rng())
        return fusion.embed(*codes_of(self.layers, sample)), self.labels[sample]

    def _fuse(self, layers: list[Layer], rng: np.random.Generator) -> tuple[np.ndarray, Fusion]:
        """A sample of the items that have a view, and the fusion fitted on it."""
        clusters = 0 if self.spec.clusters == "auto" else self.spec.clusters
        size = max(SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * clusters)
        seen = np.flatnonzero(seen_items(layers))
        sample = seen[sample_rows(len(seen), size, rng)]
        shares = np.array([layer.share for layer in layers])
        return sample, fit_fusion(*codes_of(layers, sample), self.options, shares)


def _weights_by_name(layers: list[Layer], fusion: Fusion) -> dict[str, float]:
    weights: defaultdict[str, float] = defaultdict(float)
    for layer, weight in zip(layers, fusion.view_weights.tolist(), strict=True):
        for name, share in layer.shares.items():
            weights[name] += weight * share / layer.share
    return dict(weights)
