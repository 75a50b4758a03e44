"""A quick, linear look at the raw rows, which settles those that plainly belong to one cluster.

It is Fisher's discriminant for the remembered labels. Folded into the projections, it needs a
column for each cluster where they have dozens, and no embedding or anchors.
"""

import msgspec
import numpy as np

from viewkeel.model.inputs import check_magnitude
from viewkeel.model.matrices import present_rows
from viewkeel.model.precision import as_float32
from viewkeel.model.stages.linalg import squared_lengths
from viewkeel.model.types import Matrix, Views


class Glimpse(msgspec.Struct):
    """For each row. Its cluster and confidence count only where it is `settled`."""

    clusters: np.ndarray
    confidence: np.ndarray
    settled: np.ndarray
    # Whether it lies unusually far from its cluster.
    odd: np.ndarray


class Glance(msgspec.Struct, kw_only=True):
    # By view: from its raw columns to features of unit variance within a cluster, and then
    # to the `TRIPWIRE`.
    axes: dict[str, np.ndarray]
    # By cluster: its mean features; and a weight for each feature, then a constant.
    means: np.ndarray
    scorers: np.ndarray
    # The greatest squared distance from a mean, and the least lead in score, of a settled row.
    reach: float = np.inf
    least_lead: float = 0.0
    # A line from the root of a lead to the confidence that the labeller would give.
    slope: float = 0.0
    intercept: float = 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def look(self, views: Views) -> Glimpse | None:
        """None if a view is absent; a row with a gap is not settled. Checks every magnitude."""
        is_whole = self.axes.keys() <= views.keys()
        for name, data in views.items():
            if not (is_whole and name in self.axes):
                check_magnitude(name, data)
        if not is_whole:
            return None
        features = np.hstack([_features(name, views[name], own) for name, own in self.axes.items()])
        clusters, leads, distances = self.measure(features)
        confidence = (self.slope * np.sqrt(leads) + self.intercept).clip(0, 1)
        settled = (leads >= self.least_lead) & (distances <= self.reach)
        return Glimpse(clusters, confidence, settled, distances > self.reach)

    def measure(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's cluster, that one's lead over the next, and the row's distance from it."""
        scores = self.scorers[:, :-1] @ features.T
        scores += self.scorers[:, -1:]
        clusters, best = scores.argmax(axis=0), scores.max(axis=0)
        scores[clusters, np.arange(len(clusters))] = -np.inf
        errors = self.means.take(clusters, axis=0)
        errors -= features
        return clusters, best - scores.max(axis=0), squared_lengths(errors)


def _features(name: str, data: Matrix, axes: np.ndarray) -> np.ndarray:
    """NaN where a row has a gap."""
    products = as_float32(data) @ axes
    if not (finite := np.isfinite(products[:, -1])).all():
        check_magnitude(name, data[np.flatnonzero(~finite)])
    if not isinstance(data, np.ndarray):
        products[~present_rows(data)] = np.nan
    return products[:, :-1]
