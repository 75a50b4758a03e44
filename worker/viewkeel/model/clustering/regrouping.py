"""Groups the remembered points, staying close to the groups that they have."""

from dataclasses import dataclass, replace

import numpy as np

from viewkeel import limits
from viewkeel.model import parameters as tuned
from viewkeel.model.clustering.count import best_count
from viewkeel.model.clustering.graph import is_steady, neighbour_graph, smoothed
from viewkeel.model.clustering.hierarchy import Hierarchy
from viewkeel.model.clustering.kmeans import seeded_groups, settled
from viewkeel.model.clustering.spectral import walk_coordinates
from viewkeel.model.linalg import group_means, originals, renumbered, unit_rows
from viewkeel.model.types import NO_CLUSTER

_PIECE_ROUNDS, _ROUNDS = 3, 10


@dataclass(frozen=True)
class Goal:
    """How many groups there may be, and how much the present ones count."""

    price: float
    # A steady stream has at least `fewest`. One whose topics come and go has yet to show them all.
    fewest: int = 1
    most: int = limits.CLUSTERS
    inertia: float = 0.0
    may_evolve: bool = False


def regroup(
    points: np.ndarray,
    labels: np.ndarray,
    protected: np.ndarray,
    goal: Goal,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each point's group, from 0 without gaps. The `protected` labels are merged with no other.

    The points are in order of arrival, and `labels` are their present ones, or -1.
    """
    # Copies of a row would be each other's only neighbours.
    rows, copies = np.unique(originals(points), return_inverse=True)
    if len(rows) <= max(goal.fewest, 2):
        return np.minimum(copies, goal.most - 1)
    islands = np.where(np.isin(labels, protected), labels, NO_CLUSTER)
    groups = _groups(points[rows], labels[rows], islands[rows], goal, rng)
    return groups[copies]


def _groups(
    points: np.ndarray, labels: np.ndarray, islands: np.ndarray, goal: Goal, rng: np.random.Generator
) -> np.ndarray:
    present = len(np.unique(labels[labels != NO_CLUSTER]))
    size = len(points) / max(present or goal.fewest, tuned.NOMINAL_CLUSTERS * (goal.fewest == 1))
    links = np.clip(min(tuned.NEIGHBOURS_PER_ROOT * size**0.5, size), *tuned.NEIGHBOURS)
    graph = neighbour_graph(points, int(min(links, len(points) // max(goal.fewest, 2) + 1, len(points) - 1)))
    smooth = smoothed(points, graph)

    def hierarchy(coordinates: np.ndarray, pieces: int, fewest: int) -> Hierarchy:
        groups = settled(coordinates, seeded_groups(coordinates, pieces, rng), _PIECE_ROUNDS, fewest)
        return Hierarchy(coordinates, renumbered(groups + len(points) * islands), islands, 1 if steady else tuned.ALPHA)

    steady = not goal.may_evolve or is_steady(graph)
    fewest = goal.fewest if steady else 1
    if steady:
        goal = replace(goal, inertia=goal.inertia * tuned.STEADY_INERTIA)
    counts = range(min(max(fewest, len(np.unique(islands))), goal.most), goal.most + 1)
    count = counts[0]
    if len(counts) > 1:
        pieces = min(len(points) // 4, max(tuned.PIECES, 2 * present, 2 * count))
        tree = hierarchy(_held(smooth, labels, goal.inertia), max(pieces, count), count)
        count = best_count(tree, points, smooth, graph, counts, goal.price, present, goal.inertia)
    coordinates = smooth
    if 1 < count <= tuned.MOST_MODES and steady:
        coordinates = np.hstack([walk_coordinates(graph, count, rng), tuned.SMOOTH_WEIGHT * smooth])
    coordinates = _held(unit_rows(coordinates), labels, goal.inertia)
    tree = hierarchy(coordinates, 2 * count + 12, count)
    return settled(coordinates, tree.level(count)[tree.pieces], _ROUNDS, min(count, tree.size))


def _held(coordinates: np.ndarray, labels: np.ndarray, inertia: float) -> np.ndarray:
    """Each labelled row, drawn towards the centre of its present cluster."""
    groups = renumbered(labels)
    pull = (inertia * (labels != NO_CLUSTER)).astype(np.float32)[:, None]
    return unit_rows(coordinates + pull * unit_rows(group_means(coordinates, groups))[groups])
