"""Labels rows from the last batch's anchors, without solving again."""

import msgspec
import numpy as np

from viewkeel.model.outcome import Labelling
from viewkeel.model.papers.rtsc.graph import Blocks, Graph, blend, onto_simplex, project
from viewkeel.model.types import NO_CLUSTER


class Anchors(msgspec.Struct):
    """C and alpha, and the label of each anchor's component: -1 for one with no sample."""

    bases: list[np.ndarray]
    view_weights: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, graph: Graph, sample_labels: np.ndarray) -> Anchors:
        labels = sample_labels[graph.links.argmax(axis=0)]
        return cls(
            graph.anchors, graph.view_weights, np.where(graph.links.any(axis=0), labels, NO_CLUSTER)
        )

    def links(self, views: Blocks) -> np.ndarray:
        """H for these anchors, free of the constraint on its components."""
        present = np.array([view.any(axis=1) for view in views])
        return onto_simplex(blend(project(views, self.bases), present, self.view_weights))

    def label(self, views: Blocks, names: list[str], *, by_view: bool) -> Labelling:
        projected = project(views, self.bases)
        present = np.array([view.any(axis=1) for view in views]) & (self.view_weights > 0)[:, None]
        whole = self._vote(blend(projected, present, self.view_weights), present.max(axis=0))
        if by_view:
            answers = zip(names, map(self._vote, projected, present, strict=True), strict=True)
            whole.by_view = {name: answer.labels for name, answer in answers}
        return whole

    def confidence(self, coordinates: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The share of each row's free links that goes to anchors of its label."""
        shares = onto_simplex(coordinates) * (labels[:, None] == self.labels)
        return np.minimum(shares.sum(axis=1), 1)

    def _vote(self, coordinates: np.ndarray, present: np.ndarray) -> Labelling:
        ids = np.unique(self.labels[self.labels != NO_CLUSTER])
        support = onto_simplex(coordinates) @ (self.labels[:, None] == ids).astype(np.float32)
        labels = np.where(present, ids[support.argmax(axis=1)], NO_CLUSTER)
        return Labelling(labels, self.confidence(coordinates, labels) * present)
