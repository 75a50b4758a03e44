"""What both modes do: watch rows, give birth to clusters, and refit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from viewkeel import limits
from viewkeel.model import parameters as tuned
from viewkeel.model.change import detector
from viewkeel.model.change.births import find_births, separation
from viewkeel.model.clustering.regrouping import Goal, regroup
from viewkeel.model.embedding.fusion import embed
from viewkeel.model.embedding.projection import Code
from viewkeel.model.identity import register as registry
from viewkeel.model.identity.alignment import Alignment, align
from viewkeel.model.linalg import group_means, group_sums, ranks_within, renumbered, unit_rows
from viewkeel.model.memory import exemplars, pool
from viewkeel.model.outcome import TYPICAL_ITEMS, ClusterSummary, Event, Figures
from viewkeel.model.prediction import Prediction, fit_predictor, predict
from viewkeel.model.schema import Core, DriftDetector, Exemplars, Fusion, Unexplained
from viewkeel.model.spec import ModelSpec
from viewkeel.model.types import NO_CLUSTER, ItemId


def observe(core: Core, prediction: Prediction, arrivals: np.ndarray) -> np.ndarray:
    """Show some new rows to the drift detector. Returns those that may belong to a new topic."""
    assert core.predictor is not None
    is_legible = prediction.nearest != NO_CLUSTER
    is_doubtful = is_legible & (prediction.scores < core.predictor.doubt)
    # A newborn's one prototype is a stopgap, so its rows call for a refit too.
    is_news = is_doubtful | (prediction.nearest >= core.first_newborn)
    detector.observe(core.detector, is_news[is_legible], arrivals[is_legible])
    rows = np.flatnonzero(is_doubtful)
    return rows[pool.most_promising(prediction.scores[rows], tuned.POOL_ROWS)]


def next_refit(core: Core) -> int:
    """The arrival by which the stream is refitted even if nothing seems to have changed."""
    age = core.refitted_at - core.began_at
    growth = tuned.GROWTH if age < tuned.YOUNG_ROWS else tuned.SETTLED_GROWTH
    return core.refitted_at + min(int(growth * age), tuned.LONGEST_GAP)


def is_refit_due(core: Core, spec: ModelSpec, remembered: int) -> bool:
    if core.refitted_for != spec or core.rows >= next_refit(core):
        return True
    register = core.register
    has_lasted = registry.has_lasted(register) & (register.ids >= core.first_newborn)
    if spec.clusters != "auto" and has_lasted.any() and np.sum(~register.dormant) > spec.clusters:
        return True
    excess, waited = core.detector.excess, core.rows - core.detector.onset
    patience = tuned.REFIT_ROWS if 2 * excess > waited else tuned.REFIT_SHARE * remembered
    return excess >= tuned.ALARM and waited >= max(patience, tuned.REFIT_ROWS)


def give_births(
    core: Core, spec: ModelSpec, rows: Exemplars, prediction: Prediction, doubtful: np.ndarray
) -> list[Unexplained]:
    """Pool the `doubtful` rows of a batch, and take out the groups that they complete."""
    fresh = Unexplained(rows, prediction.points[doubtful], prediction.scores[doubtful])
    if not len(fresh):
        return []
    pool.add(core.pool, fresh)
    points = np.vstack([block.points for block in core.pool])
    scores = np.concatenate([block.scores for block in core.pool])
    arrivals = np.concatenate([block.rows.arrivals for block in core.pool])
    births = find_births(points, scores, arrivals, len(fresh), tuned.BIRTH_EVIDENCE[spec.granularity])
    if not (births := births[: limits.CLUSTERS - len(core.register.ids)]):
        return []
    waiting = pool.join(core.pool)
    left = np.setdiff1d(np.arange(len(waiting)), np.concatenate(births))
    core.pool = [pool.take(waiting, left)]
    return [pool.take(waiting, rows) for rows in births]


def adopt(core: Core, step: int, newborn: Unexplained) -> Event:
    """Give a newborn its ID and a prototype, between two refits."""
    assert core.predictor is not None
    predictor, rows = core.predictor, newborn.rows
    everyone = np.ones(len(rows), bool)
    event = _name(core, step, newborn.points, rows.arrivals, exemplars.ids_of(rows), everyone, None)
    rows.labels = np.full(len(rows), event.label)
    prototype = unit_rows(newborn.points.sum(axis=0, keepdims=True))
    predictor.prototypes = np.vstack([predictor.prototypes, prototype])
    predictor.labels = np.append(predictor.labels, rows.labels[0])
    return event


def refit(
    core: Core,
    spec: ModelSpec,
    step: int,
    rows: Exemplars,
    before: np.ndarray,
    fusion: Fusion,
    codes: Sequence[Code],
    rng: np.random.Generator,
    figures: Figures,
) -> tuple[list[Event], Prediction]:
    """Regroup `rows`, whose labels may be guesses. `before` has the IDs that must be accounted for."""
    points, coverage = embed(fusion, codes)
    # Wild rows would form a cluster of their own.
    tame = np.flatnonzero(coverage >= tuned.LEAST_COVERAGE * np.median(coverage))
    ids, some = exemplars.ids_of(rows), [Code(*(part[tame] for part in code)) for code in codes]
    protected = _distinct_clusters(spec, rows.labels[tame], fusion, some, rng)
    goal = Goal(tuned.CLUSTER_PRICE[spec.granularity], may_evolve=bool(rows.views))
    if core.refitted_for == spec:
        goal = replace(goal, inertia=tuned.INERTIA * min(1, core.refitted_at / core.rows) ** tuned.IPOW * min(1, core.refitted_at / tuned.IROWS))
    if spec.clusters != "auto":
        protected, goal = _towards_count(core, spec.clusters, protected * 1 if goal.inertia else protected[:0], goal)
    groups = regroup(points[tame], rows.labels[tame], protected, goal, rng)
    name = partial(_name, core, step, points[tame], rows.arrivals[tame], [ids[row] for row in tame.tolist()])
    alignment = align(core.register, before[tame], groups, name)
    core.predictor, found = fit_predictor(fusion, some, alignment.labels, rng)
    nearest, scores, rivals = np.full(len(rows), NO_CLUSTER), *np.full((2, len(rows)), -1, np.float32)
    nearest[tame], scores[tame], rivals[tame] = found[1:]

    core.refitted_at, core.refitted_for = core.rows, spec
    core.first_newborn = core.register.next_id
    core.detector = DriftDetector(onset=core.rows, rate=core.detector.rate)
    compared = max(np.count_nonzero(before != NO_CLUSTER), 1)
    figures.changed, figures.churn = alignment.changed, alignment.changed / compared
    figures.alignment_quality = 1 - alignment.unannounced / compared
    figures.solver = {"refitted_rows": len(rows)}
    return alignment.events, Prediction(points, nearest, scores, rivals)


def rescore_pool(core: Core, encode: Callable[[Exemplars], Sequence[Code]]) -> None:
    """After a refit, only the rows that are still poorly explained go on waiting."""
    assert core.predictor is not None
    if core.pool:
        rows = pool.join(core.pool).rows
        found = predict(core.predictor, encode(rows))
        still = np.flatnonzero((found.scores < core.predictor.doubt) & (found.nearest >= 0))
        core.pool = [pool.take(Unexplained(rows, found.points, found.scores), still)]


def forget(core: Core, events: list[Event]) -> list[Event]:
    """Drop the prototypes of the IDs that have expired."""
    if core.predictor and any(event.kind == "expiry" for event in events):
        predictor, is_kept = core.predictor, np.isin(core.predictor.labels, core.register.ids)
        predictor.prototypes, predictor.labels = predictor.prototypes[is_kept], predictor.labels[is_kept]
    return events


def describe(core: Core, labels: np.ndarray, figures: Figures) -> None:
    register, given = core.register, registry.count(core.register, labels)
    listed = np.flatnonzero(given | ~register.dormant)
    figures.cluster_sizes = dict(zip(register.ids[listed].tolist(), given[listed].tolist(), strict=True))
    figures.drift = detector.drift(core.detector)


def summaries(
    core: Core, step: int, ids: list[ItemId], labels: np.ndarray, order: np.ndarray
) -> list[ClusterSummary]:
    """`order` has the most typical of the rows first."""
    register, best = core.register, order[ranks_within(labels[order]) < TYPICAL_ITEMS]
    return [
        ClusterSummary(
            label=label,
            size=int(register.sizes[place]),
            age=step - int(register.born_step[place]),
            typical_ids=[ids[row] for row in best[labels[best] == label]],
            dormant=bool(register.dormant[place]),
        )
        for place, label in enumerate(register.ids.tolist())
    ]


def typical(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows' numbers, with those nearest to their cluster's centre first."""
    groups = renumbered(labels)
    centres = unit_rows(group_sums(points, groups))
    return np.argsort(-np.einsum("ij,ij->i", points, centres[groups]), kind="stable")


def _distinct_clusters(
    spec: ModelSpec,
    labels: np.ndarray,
    fusion: Fusion,
    codes: Sequence[Code],
    rng: np.random.Generator,
) -> np.ndarray:
    """Those that would be born again if they were merged away."""
    if not (is_labelled := labels != NO_CLUSTER).any():
        return labels[:0]
    some = [Code(*(values[is_labelled] for values in code)) for code in codes]
    predictor, found = fit_predictor(fusion, some, labels[is_labelled], rng)
    ids, groups = np.unique(labels[is_labelled], return_inverse=True)
    own, rival = group_means(np.column_stack([found.scores, found.rivals]), groups).T
    return ids[(separation(own, rival) > tuned.DISTINCT[spec.granularity]) & (len(ids) > 1)]


def _towards_count(core: Core, count: int, distinct: np.ndarray, goal: Goal) -> tuple[np.ndarray, Goal]:
    """A distinct cluster takes no place of another while it is on probation, or dormant."""
    register = core.register
    is_founder = register.born_step == register.born_step[register.last_arrival >= core.began_at].min(initial=2**62)
    is_proven = registry.has_lasted(register) | is_founder
    newborn = np.setdiff1d(distinct, register.ids[is_proven])
    absent = np.intersect1d(distinct, register.ids[is_proven & register.dormant])
    fewest = min(count + len(newborn), limits.CLUSTERS)
    most = min(fewest + len(absent), limits.CLUSTERS)
    protected = distinct if len(distinct) < tuned.ROOM * most else np.union1d(newborn, absent)
    return protected, replace(goal, fewest=fewest, most=most, price=goal.price * tuned.EVOLVE_PRICE)


def _name(
    core: Core,
    step: int,
    points: np.ndarray,
    arrivals: np.ndarray,
    ids: list[ItemId],
    members: np.ndarray,
    parent: int | None,
) -> Event:
    rows = np.flatnonzero(members)
    label = registry.new_id(core.register, step, arrivals[rows])
    best = rows[typical(points[rows], np.zeros_like(rows))[:TYPICAL_ITEMS]]
    examples = [ids[row] for row in best.tolist()]
    kind = "birth" if parent is None else "split"
    return Event(kind, label, parent, size=len(rows), examples=examples)
