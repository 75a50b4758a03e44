"""Groups the remembered points, staying close to the groups that they have."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from viewkeel.model import parameters as tuned
from viewkeel.model.clustering.count import Levels
from viewkeel.model.clustering.graph import is_steady, nearest_neighbours, neighbour_graph, smoothed
from viewkeel.model.clustering.hierarchy import Hierarchy
from viewkeel.model.clustering.kmeans import seeded_groups, settled, votes
from viewkeel.model.clustering.spectral import plain_modes, spectral_gaps, walk_coordinates
from viewkeel.model.linalg import group_means, originals, renumbered, unit_rows
from viewkeel.model.types import NO_CLUSTER

_PIECE_ROUNDS, _ROUNDS, _SPARE_PIECES = 3, 10, 12


@dataclass(frozen=True)
class Goal:
    # Only a steady stream is held to `fewest`. One whose topics come and go has more to show.
    fewest: int
    most: int
    # The labels that are merged with no other.
    protected: np.ndarray
    # So are these in a steady stream, where births are rare and seldom just a part of a topic.
    newborn: np.ndarray
    grain: tuned.Grain
    # From 0 to 1: how firmly the present labels are held.
    inertia: float
    may_evolve: bool


def regroup(
    points: np.ndarray, labels: np.ndarray, goal: Goal, rng: np.random.Generator
) -> np.ndarray:
    """Each point's group, from 0 without gaps.

    The points are in order of arrival, and `labels` are their present ones, or -1.
    """
    # Copies of a row would be each other's only neighbours.
    rows, copies = np.unique(originals(points), return_inverse=True)
    if len(rows) <= max(goal.fewest, 2):
        return np.minimum(copies, goal.most - 1)
    return _groups(points[rows], labels[rows], goal, rng)[copies]


def _groups(
    points: np.ndarray, labels: np.ndarray, goal: Goal, rng: np.random.Generator
) -> np.ndarray:
    present = len(np.unique(labels[labels != NO_CLUSTER]))
    nearest, distances = nearest_neighbours(points, _neighbours(len(points), present, goal.fewest))
    graph = neighbour_graph(nearest, distances)
    few = np.s_[:, : tuned.FEW_NEIGHBOURS]
    smooth = smoothed(points, graph)
    steady = not goal.may_evolve or is_steady(graph, np.isin(labels, goal.newborn))
    # Beside a large cluster, a small one stands apart only on a sparse graph.
    sparser = neighbour_graph(nearest[few], distances[few]) if steady else graph
    protected = np.union1d(goal.protected, goal.newborn) if steady else goal.protected
    islands = _islands(labels, protected, nearest[few])
    regime = tuned.STEADY if steady else tuned.EVOLVING
    pull = regime.pull * goal.inertia

    def hierarchy(held: np.ndarray, pieces: int, fewest: int) -> Hierarchy:
        groups = settled(held, seeded_groups(held, pieces, rng), _PIECE_ROUNDS, fewest)
        groups = renumbered(groups + len(points) * islands)
        return Hierarchy(held, groups, islands, regime.size_power)

    apart = max(len(np.unique(islands[labels != NO_CLUSTER])), 1)
    count = fewest = min(max(goal.fewest if steady else 1, apart), goal.most)
    if fewest < goal.most:
        pieces = min(len(points) // tuned.PIECE_ROWS, max(tuned.PIECES, 2 * present))
        tree = hierarchy(_held(smooth, labels, pull), max(pieces, 2 * fewest), fewest)
        counts = range(fewest, goal.most + 1)
        gaps = _gaps(sparser, len(goal.newborn), rng) if steady else np.ones(0)
        levels = Levels(tree, points, graph, gaps)
        grain = goal.grain._replace(price=goal.grain.price + regime.surcharge)
        count = levels.best(counts, goal.fewest, grain, present, pull)
    coordinates = smooth
    if steady and 1 < count <= tuned.MOST_MODES:
        lowest = max(fewest, count // tuned.NEAR_COUNTS, 2)
        near = range(lowest, min(count + _SPARE_PIECES, goal.most) + 1)
        if (modes := plain_modes(sparser, near, count, rng)) is not None:
            coordinates, count = modes, modes.shape[1]
        else:
            modes = walk_coordinates(graph, count, rng)
            coordinates = unit_rows(np.hstack([modes, tuned.SMOOTH_WEIGHT * smooth]))
    held = _held(coordinates, labels, pull)
    if steady and 1 < count <= tuned.MOST_VOTED:
        held = unit_rows(np.hstack([votes(held, count, rng), tuned.UNVOTED_WEIGHT * held]))
    tree = hierarchy(held, 2 * count + _SPARE_PIECES, count)
    return settled(held, tree.level(count)[tree.pieces], _ROUNDS, min(count, tree.size))


def _gaps(graph: sparse.csr_array, newborns: int, rng: np.random.Generator) -> np.ndarray:
    """Newborns may be too small to have modes, so a gap also speaks for so many more clusters."""
    gaps = spectral_gaps(graph, tuned.MOST_GAPS, rng)[0]
    return np.maximum(gaps, np.r_[np.ones(newborns), gaps][: len(gaps)])


def _islands(labels: np.ndarray, protected: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """The protected label of each row, or -1. An unlabelled row goes with its neighbours."""
    islands = np.where(np.isin(labels, protected), labels, NO_CLUSTER)
    around = np.sort(islands[nearest], axis=1)[:, nearest.shape[1] // 2]
    return np.where(labels == NO_CLUSTER, around, islands)


def _neighbours(rows: int, present: int, fewest: int) -> int:
    """More in large clusters, and never more than a cluster can have rows."""
    size = rows / (present or (fewest if fewest > 1 else tuned.NOMINAL_CLUSTERS))
    wanted = np.clip(min(tuned.NEIGHBOURS_PER_ROOT * size**0.5, size), *tuned.NEIGHBOURS)
    return int(min(wanted, rows // max(fewest, 2) + 1, rows - 1))


def _held(coordinates: np.ndarray, labels: np.ndarray, strength: float) -> np.ndarray:
    """Each labelled row, drawn towards the centre of its present cluster."""
    groups = renumbered(labels)
    pull = (strength * (labels != NO_CLUSTER)).astype(np.float32)[:, None]
    return unit_rows(coordinates + pull * unit_rows(group_means(coordinates, groups))[groups])
