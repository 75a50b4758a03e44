"""Fits a glance, and holds it to the labeller's answers on remembered rows and on outliers."""

import numpy as np

from viewkeel.model.batches.labelling.encoder import Codes, encode
from viewkeel.model.batches.labelling.glance import Glance
from viewkeel.model.batches.labelling.labeller import Labeller, Reading
from viewkeel.model.batches.labelling.norms import Norms
from viewkeel.model.batches.sample import Sample
from viewkeel.model.inputs import TRIPWIRE
from viewkeel.model.stages.clustering.kmeans import group_means
from viewkeel.model.stages.linalg import TINY, leading_eigenpairs, sample_rows, unit_rows
from viewkeel.model.stages.options import MOST_AXES
from viewkeel.model.stages.prepare import Projection
from viewkeel.model.types import Matrix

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
HOLLOW = 0.02
# A glance that settles less than this share of the rows saves no time.
LEAST_SETTLED = 0.6
# A view gets so many more of its axes, at random, until only this share of trial outliers pass.
SPARE_AXES, MISSED = (0, 8, 16, MOST_AXES), 0.005
TRIAL_ROWS = 1_000
# The range of a trial outlier's misfit, in fences.
TRIAL_MISFITS = (1.0, 3.0)


def fit_glance(labeller: Labeller, memory: Sample, rng: np.random.Generator) -> Glance | None:
    """None where a view's projection is not linear, or the clusters' shapes need the anchors."""
    projections, count = labeller.encoder.projections, len(labeller.ids)
    if count < 2 or any(p.roots or p.far or p.kept is not None for p in projections.values()):
        return None
    codes = encode(projections, memory.views, len(memory))
    whole = np.flatnonzero(codes.present.all(axis=1))
    codes, clusters = codes.take(whole), np.searchsorted(labeller.ids, memory.labels[whole])
    if len(clusters) < FEWEST_ROWS or len(np.unique(clusters)) < count:
        return None
    trial = sample_rows(len(clusters), TRIAL_ROWS, rng)
    tried = codes.take(trial)
    errors = [(code - group_means(code, clusters, count)[clusters])[trial] for code in codes.views]
    # On the other side of its cluster's mean, a row looks the same at a glance.
    if labeller.read_codes(_moved(tried, [-2 * e for e in errors])).outliers.mean() > HOLLOW:
        return None
    pushed = np.arange(len(trial)) % len(errors)
    pushes = _pushes(errors, pushed, labeller.norms, rng)
    outlying = labeller.read_codes(_moved(tried, pushes)).outliers

    rows = [_products(memory.views[name], own)[whole] for name, own in projections.items()]
    # The clusters' weights add up to zero, so the last one's say nothing new.
    weights = _scorers(np.hstack(codes.views), clusters)[:-1, :-1].T
    parts = np.split(weights, np.cumsum([code.shape[1] for code in codes.views[:-1]], dtype=int))
    bases, widening = [np.empty(0)] * len(rows), list(range(len(rows)))
    for spare in SPARE_AXES:
        for view in widening:
            bases[view] = _basis(rows[view], parts[view], clusters, spare, rng)
        features = np.hstack(list(map(np.matmul, rows, bases)))
        glance = _glance_of(projections, bases, features, clusters)
        moves = [push @ basis[: push.shape[1]] for push, basis in zip(pushes, bases, strict=True)]
        missed = outlying & (glance.measure(features[trial] + np.hstack(moves))[2] <= glance.reach)
        widening = [view for view in range(len(rows)) if missed[pushed == view].mean() > MISSED]
        if not widening:
            break
    return _calibrated(glance, features, clusters, labeller.read_codes(codes))


def _products(data: Matrix, projection: Projection) -> np.ndarray:
    """With the axes and the probes. A row with a gap counts as the centre."""
    products = data @ projection.axes
    return np.where(np.isnan(products), projection.offset, products)


def _moved(codes: Codes, moves: list[np.ndarray]) -> Codes:
    return Codes(list(map(np.add, codes.views, moves)), codes.present, codes.leftover)


def _pushes(
    errors: list[np.ndarray], views: np.ndarray, norms: Norms, rng: np.random.Generator
) -> list[np.ndarray]:
    """Moves that take each row past the fence in its one of `views`, the way that another strays.

    The scores are made to ignore just those ways.
    """
    rows = len(views)
    misfits = rng.uniform(*TRIAL_MISFITS, rows) * np.exp(norms.fence) / norms.view_weights[views]
    lengths = np.sqrt(misfits * (views == np.arange(len(errors))[:, None]), dtype=np.float32)
    return [
        unit_rows(rng.permutation(e)) * n[:, None] for e, n in zip(errors, lengths, strict=True)
    ]


def _basis(
    products: np.ndarray,
    weights: np.ndarray,
    clusters: np.ndarray,
    spare: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """From a view's products to its features, which have unit variance within a cluster.

    They span the `weights` of the scores, `spare` more directions among the axes, and the probes.
    """
    width, basis = len(weights), np.eye(products.shape[1], dtype=np.float32)
    if width < len(basis):
        spanned = np.hstack([weights, rng.standard_normal((width, spare), np.float32)])
        basis = np.hstack([basis[:, :width] @ np.linalg.qr(spanned)[0], basis[:, width:]])
    energy, turn = leading_eigenpairs(_scatter(products @ basis, clusters)[1], len(basis))
    return basis @ (turn / np.sqrt(energy + WHITENING_RIDGE * energy.mean() + TINY)).astype(
        np.float32
    )


def _glance_of(
    projections: dict[str, Projection],
    bases: list[np.ndarray],
    features: np.ndarray,
    clusters: np.ndarray,
) -> Glance:
    axes = {
        name: np.column_stack([own.axes @ basis, np.full(own.columns, TRIPWIRE)])
        for (name, own), basis in zip(projections.items(), bases, strict=True)
    }
    means = group_means(features, clusters, int(clusters.max()) + 1)
    glance = Glance(axes=axes, means=means, scorers=_scorers(features, clusters))
    glance.reach = float(np.quantile(glance.measure(features)[2], 1 - ODD_SHARE))
    return glance


def _calibrated(
    glance: Glance, features: np.ndarray, clusters: np.ndarray, reading: Reading
) -> Glance | None:
    """Set the lead from which the glance does as well as the labeller's `reading`."""
    found, leads, _ = glance.measure(features)
    excess = (found != clusters) - HOME_ADVANTAGE * (reading.clusters != clusters)
    order, rows = np.argsort(-leads), len(leads)
    sound = np.cumsum(excess[order]) <= EXCESS_ERRORS * rows
    settled = np.flatnonzero(sound[: int((1 - CLOSE_SHARE) * rows)]).max(initial=0)
    glance.least_lead = float(leads[order[settled]])
    roots = np.sqrt(leads)
    glance.slope = float(reading.confidence.std() / (roots.std() + TINY))
    glance.intercept = float(reading.confidence.mean() - glance.slope * roots.mean())
    return glance if settled >= LEAST_SETTLED * rows else None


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
