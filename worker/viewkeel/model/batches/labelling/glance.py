"""A quick, linear look at the raw rows, which settles those that plainly belong to one cluster.

It is Fisher's discriminant for the remembered labels. Folded into the projections, it needs a
column for each cluster where they have dozens, and no embedding or anchors.
"""

import msgspec
import numpy as np

from viewkeel.model.batches.labelling.encoder import Codes, encode
from viewkeel.model.batches.labelling.labeller import Labeller, Reading
from viewkeel.model.batches.sample import Sample
from viewkeel.model.inputs import TRIPWIRE, check_magnitude
from viewkeel.model.stages.clustering.kmeans import group_means
from viewkeel.model.stages.linalg import TINY, leading_eigenpairs, squared_lengths
from viewkeel.model.stages.prepare import Projection, present_rows
from viewkeel.model.types import Matrix, Views

FEWEST_ROWS = 200
# Shares of the mean variance within a cluster, added to that of every direction.
RIDGE, WHITENING_RIDGE = 0.1, 0.01
# Rows as far from their cluster, or as near to another, as these shares of the remembered ones
# are always left to the labeller.
ODD_SHARE, CLOSE_SHARE = 0.01, 0.005
# So are further close calls, until the glance's errors exceed the labeller's by only this share
# of the rows. The anchors were placed on these very rows, so their errors count more.
EXCESS_ERRORS, HOME_ADVANTAGE = 0.002, 3.0
# Where this share of the mirrored rows are outliers, there is empty space within a cluster's reach.
HOLLOW, MIRRORED_ROWS = 0.02, 1_000
# A glance that settles less than this share of the rows saves no time.
LEAST_SETTLED = 0.6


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


def fit_glance(labeller: Labeller, memory: Sample) -> Glance | None:
    """None where a view's projection is not linear, or the clusters' shapes need the anchors."""
    projections, count = labeller.encoder.projections, len(labeller.ids)
    if count < 2 or any(p.roots or p.far or p.kept is not None for p in projections.values()):
        return None
    codes = encode(projections, memory.views, len(memory))
    whole = np.flatnonzero(codes.present.all(axis=1))
    codes, clusters = codes.take(whole), np.searchsorted(labeller.ids, memory.labels[whole])
    if len(clusters) < FEWEST_ROWS or len(np.unique(clusters)) < count:
        return None
    mirrored = _mirrored(codes, clusters).take(
        slice(None, None, len(clusters) // MIRRORED_ROWS + 1)
    )
    if labeller.read_codes(mirrored).outliers.mean() > HOLLOW:
        return None

    # The clusters' weights add up to zero, so the last one's say nothing new.
    weights = _scorers(np.hstack(codes.views), clusters)[:-1, :-1].T
    parts = np.split(weights, np.cumsum([code.shape[1] for code in codes.views[:-1]], dtype=int))
    axes, features = {}, []
    for (name, projection), part in zip(projections.items(), parts, strict=True):
        telling = _telling_axes(projection, part)
        values = (memory.views[name] @ telling)[whole]
        values = np.where(np.isnan(values), projection.centre @ telling, values)
        whitening = _whitening(values, clusters)
        axes[name] = np.column_stack([telling @ whitening, np.full(len(telling), TRIPWIRE)])
        features.append(values @ whitening)
    joined = np.hstack(features)
    means, scorers = group_means(joined, clusters, count), _scorers(joined, clusters)
    glance = Glance(axes=axes, means=means, scorers=scorers)
    return _calibrated(glance, joined, clusters, labeller.read_codes(codes))


def _calibrated(
    glance: Glance, features: np.ndarray, clusters: np.ndarray, reading: Reading
) -> Glance | None:
    """Set the bounds within which the glance does as well as the labeller's `reading`."""
    found, leads, distances = glance.measure(features)
    excess = (found != clusters) - HOME_ADVANTAGE * (reading.clusters != clusters)
    order, rows = np.argsort(-leads), len(leads)
    sound = np.cumsum(excess[order]) <= EXCESS_ERRORS * rows
    settled = np.flatnonzero(sound[: int((1 - CLOSE_SHARE) * rows)]).max(initial=0)
    glance.least_lead = float(leads[order[settled]])
    glance.reach = float(np.quantile(distances, 1 - ODD_SHARE))
    roots = np.sqrt(leads)
    glance.slope = float(reading.confidence.std() / (roots.std() + TINY))
    glance.intercept = float(reading.confidence.mean() - glance.slope * roots.mean())
    return glance if settled >= LEAST_SETTLED * rows else None


def _features(name: str, data: Matrix, axes: np.ndarray) -> np.ndarray:
    """NaN where a row has a gap."""
    products = data @ axes
    if not (finite := np.isfinite(products[:, -1])).all():
        check_magnitude(name, data[np.flatnonzero(~finite)])
    if not isinstance(data, np.ndarray):
        products[~present_rows(data)] = np.nan
    return products[:, :-1]


def _mirrored(codes: Codes, clusters: np.ndarray) -> Codes:
    """Each row on the other side of its cluster's mean, where the glance sees no difference."""
    count = int(clusters.max()) + 1
    views = [2 * group_means(code, clusters, count)[clusters] - code for code in codes.views]
    return Codes(views, codes.present, codes.leftover)


def _telling_axes(projection: Projection, weights: np.ndarray) -> np.ndarray:
    """The axes that the scores rest on, and the probes, which show what those leave out.

    A view too narrow for probes keeps all its axes.
    """
    own, probes = np.split(projection.axes, [projection.width], axis=1)
    return np.hstack([own @ np.linalg.qr(weights)[0], probes]) if probes.size else own


def _scatter(values: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's mean, and the covariance within the clusters."""
    means = group_means(values, clusters, int(clusters.max()) + 1)
    errors = values - means[clusters]
    return means.astype(np.float64), (errors.T @ errors / len(values)).astype(np.float64)


def _scorers(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    means, covariance = _scatter(values, clusters)
    covariance += (RIDGE * np.diag(covariance).mean() + TINY) * np.eye(len(covariance))
    centre = means.mean(axis=0)
    weights = np.linalg.solve(covariance, (means - centre).T).T
    constants = -(weights * (means + centre)).sum(axis=1) / 2
    return np.column_stack([weights, constants]).astype(np.float32)


def _whitening(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    energy, turn = leading_eigenpairs(_scatter(values, clusters)[1], values.shape[1])
    return (turn / np.sqrt(energy + WHITENING_RIDGE * energy.mean() + TINY)).astype(np.float32)
