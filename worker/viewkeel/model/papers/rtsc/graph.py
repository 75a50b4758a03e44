"""The joint anchor graph (the paper's section 4), with rows as samples.

    minimise  sum_v alpha_v^2 ||R_v - H C_v'||^2

where the view weights alpha and each row of the links H lie on the simplex, the anchors C_v are
orthonormal, and H's bipartite graph has k components. No residual is ever formed: as C_v is
orthonormal, a row's loss is ||r||^2 - 2 (r C_v) . h + ||h||^2. For a view with fewer columns than
anchors, that is the loss of the view padded with zeros.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from viewkeel.model.linalg import (
    TINY,
    leading_eigenpairs,
    squared_distances,
    squared_lengths,
)
from viewkeel.model.papers.algebra import nearest_orthonormal, sampled_centres
from viewkeel.model.papers.kmeans import nearest_centre

MOST_ROUNDS = 20
TOLERANCE = 1e-3
# phi starts at this much for each sample of an average cluster, whose spectral distances shrink
# as it grows. A gentle start lets the weakest links go first.
FIRST_PENALTY = 0.005
RAISE, LOWER = 2.0, 1.5
MOST_TRIES = 30

Blocks = list[np.ndarray]


@dataclass
class Graph:
    anchors: Blocks
    links: np.ndarray
    view_weights: np.ndarray
    # Of each sample: its place among the anchors, its weighted loss, and its cluster.
    coordinates: np.ndarray
    losses: np.ndarray
    clusters: np.ndarray
    solver: dict[str, float]


def first_links(rows: np.ndarray, anchors: int, rng: np.random.Generator) -> np.ndarray:
    """H with no anchors to start from: each sample is tied to its k-means centre."""
    centres = sampled_centres(rows, anchors, rng)
    return np.eye(anchors, dtype=np.float32)[nearest_centre(rows, centres)]


def learn_graph(views: Blocks, links: np.ndarray, count: int, rng: np.random.Generator) -> Graph:
    """Alternate between C, H and alpha from the given H. A zero row of a view is missing."""
    energy = np.array([squared_lengths(view) for view in views])
    present = energy > 0
    weights = np.full(len(views), 1 / len(views), np.float32)
    penalty, objective = FIRST_PENALTY * len(links) / count, np.inf
    solver = {"iterations": 0.0}
    while solver["iterations"] < MOST_ROUNDS:
        solver["iterations"] += 1
        anchors = [nearest_orthonormal(links.T @ view).T for view in views]
        projected = project(views, anchors)
        coordinates = blend(projected, present, weights)
        links, clusters, penalty = _connect(coordinates, links, count, penalty)
        fit = np.einsum("vij,ij->vi", projected, links)
        losses = present * np.maximum(energy - 2 * fit + squared_lengths(links), TINY)
        view_losses = losses.sum(axis=1) / np.maximum(present.sum(axis=1), 1)
        weights = _view_weights(view_losses)
        previous, objective = objective, float(weights**2 @ view_losses)
        missed = clusters.max() + 1 != count
        if missed or abs(previous - objective) < TOLERANCE * objective:
            break
    if missed:
        points = _spectral_embedding(links, count)[0]
        clusters = _renumbered(nearest_centre(points, sampled_centres(points, count, rng)))
    solver |= {
        "objective": objective,
        "fallbacks": float(missed),
        "idle_anchors": float((~links.any(axis=0)).sum()),
    }
    # The anchors of a view that no sample has are arbitrary.
    anchors = [basis * (weight > 0) for basis, weight in zip(anchors, weights, strict=True)]
    sample_losses = weights @ losses / np.maximum(weights @ present, TINY)
    return Graph(anchors, links, weights, coordinates, sample_losses, clusters, solver)


def project(views: Blocks, anchors: Blocks) -> np.ndarray:
    """R_v C_v, as views by samples by anchors."""
    return np.array([view @ basis for view, basis in zip(views, anchors, strict=True)])


def blend(projected: np.ndarray, present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each sample's mean projection under alpha^2, over the views that it has."""
    squares = weights**2
    return np.tensordot(squares, projected, 1) / np.maximum(squares @ present, TINY)[:, None]


def onto_simplex(points: np.ndarray) -> np.ndarray:
    """The nearest rows that are non-negative and sum to 1."""
    points = points - points.max(axis=1, keepdims=True)
    # Transposed, so that the sums and the maximum run over long rows.
    ranked = np.ascontiguousarray(np.sort(points, axis=1).T[::-1])
    counts = np.arange(1, len(ranked) + 1, dtype=points.dtype)[:, None]
    level = ((ranked.cumsum(axis=0) - 1) / counts).max(axis=0)
    return np.maximum(points - level[:, None], 0)


def _connect(
    coordinates: np.ndarray, links: np.ndarray, count: int, penalty: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Search for the phi at which H (eq. 7) has `count` components. It may miss."""
    distances = squared_distances(*_spectral_embedding(links, count))
    for _ in range(MOST_TRIES):
        links = onto_simplex(coordinates - penalty / 2 * distances)
        clusters = _components(links)
        found = clusters.max() + 1
        if found == count:
            break
        if found < count:
            penalty *= RAISE
            distances = squared_distances(*_spectral_embedding(links, count))
        else:
            penalty /= LOWER
    return links, clusters, penalty


def _spectral_embedding(links: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """F over the root of the degree, for samples and for anchors, from an m x m eigenproblem."""
    degree = links.sum(axis=0, dtype=np.float64)
    scale = (degree > 0) / np.sqrt(np.maximum(degree, TINY))
    values, vectors = leading_eigenpairs(links.T @ links * scale * scale[:, None], count)
    anchors = scale[:, None] * vectors / np.sqrt(2)
    stretched = anchors / np.sqrt(np.maximum(values, np.finfo(np.float32).eps))
    return links @ stretched.astype(np.float32), anchors.astype(np.float32)


def _components(links: np.ndarray) -> np.ndarray:
    """Each sample's component. An anchor with no sample is not counted as one."""
    of_anchor = sparse.csgraph.connected_components(links.T @ links > 0, directed=False)[1]
    return _renumbered(of_anchor[links.argmax(axis=1)])


def _renumbered(groups: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(groups) > 0) - 1)[groups]


def _view_weights(view_losses: np.ndarray) -> np.ndarray:
    """Eq. 9. A view that no sample has, and so has no loss, gets no weight."""
    weights = (view_losses > 0) / np.maximum(view_losses, TINY)
    return (weights / weights.sum()).astype(np.float32)
