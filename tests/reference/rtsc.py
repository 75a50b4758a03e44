"""RTSC, with samples as columns and the paper's symbols as names."""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans


def simplex(V):
    """Each column's projection on the simplex."""
    ranked = -np.sort(-V, axis=0)
    levels = (ranked.cumsum(axis=0) - 1) / np.arange(1, len(V) + 1)[:, None]
    support = (ranked > levels).sum(axis=0)
    return np.maximum(V - levels[support - 1, np.arange(V.shape[1])], 0)


def components(H):
    """Each sample's component of the bipartite graph, numbered from 0."""
    H = sparse.csr_array(H)
    of_node = connected_components(sparse.block_array([[None, H.T], [H, None]]))[1]
    return np.unique(of_node[: H.shape[1]], return_inverse=True)[1]


def embedding(H, k):
    """f / sqrt(degree), for the anchors and for the samples."""
    degree = H.sum(axis=1)
    scale = np.divide(1, np.sqrt(degree), out=np.zeros(len(H)), where=degree > 0)[:, None]
    U, _, Vt = np.linalg.svd(scale * H, full_matrices=False)
    return scale * U[:, :k] / np.sqrt(2), Vt[:k].T / np.sqrt(2)


def update_links(G, H, k, phi):
    """Eq. 7, with the search for phi."""
    T = cdist(*embedding(H, k), "sqeuclidean")
    for _ in range(30):
        H = simplex(G - phi / 2 * T)
        found = components(H).max() + 1
        if found == k:
            break
        if found < k:
            phi, T = phi * 2, cdist(*embedding(H, k), "sqeuclidean")
        else:
            phi /= 1.5
    return H, phi


def consensus(R, C, alpha):
    return sum(a**2 * Cv.T @ Rv for a, Cv, Rv in zip(alpha, C, R, strict=True)) / (alpha @ alpha)


def solve(R, H, k):
    """C, H, alpha, each sample's loss and its cluster, for padded views and a first H."""
    alpha, phi, objective = np.full(len(R), 1 / len(R)), 0.005 * H.shape[1] / k, np.inf
    for _ in range(20):
        C = [U @ Vt for U, _, Vt in (np.linalg.svd(Rv @ H.T, full_matrices=False) for Rv in R)]
        H, phi = update_links(consensus(R, C, alpha), H, k, phi)
        losses = np.array([((Rv - Cv @ H) ** 2).sum(axis=0) for Rv, Cv in zip(R, C, strict=True)])
        P = losses.sum(axis=1)
        alpha = (1 / P) / (1 / P).sum()
        previous, objective = objective, alpha**2 @ P
        labels = components(H)
        if labels.max() + 1 != k:
            labels = KMeans(k, n_init=10, random_state=0).fit_predict(embedding(H, k)[1])
            break
        if abs(previous - objective) < 1e-3 * objective:
            break
    return C, H, alpha, alpha @ losses, labels


def select(points, given, size):
    """Algorithm 1: `size` columns of `points` in all, of which the first `given` are certain."""
    unit = points / np.linalg.norm(points, axis=0)
    similarity = unit.T @ unit
    best, low, high = list(range(min(size, len(similarity)))), 0.0, np.pi
    for _ in range(10):
        angle = (low + high) / 2
        chosen = list(range(given))
        for sample in range(given, len(similarity)):
            if similarity[sample, chosen].max(initial=-1) <= np.cos(angle):
                chosen.append(sample)
        if len(chosen) >= size:
            best, low = chosen[:size], angle
        else:
            high = angle
    return np.array(best)


def align(centres, first_centres):
    """Section 3.4: the ID of each centre."""
    distances = cdist(centres, first_centres, "sqeuclidean")
    return linear_sum_assignment(-np.exp(-distances / distances.mean()))[1]


class PlainRtsc:
    """Algorithm 2."""

    def __init__(self, k, seed=0, size=500):
        self.k, self.m, self.size, self.seed = k, 2 * k, size, seed
        self.scalings = self.C = self.alpha = self.K = self.first_centres = None
        self.remembered = 0

    def prepare(self, views):
        """Centred and scaled as the first batch was, at unit length, padded to m rows."""
        views = [np.asarray(view, np.float64) for view in views]
        if self.scalings is None:
            self.scalings = []
            for view in views:
                spread = view.std(axis=0)
                scale = (spread > 0) / (spread + 0.05 * np.median(spread[spread > 0]))
                self.scalings.append((view.mean(axis=0), scale))
        X = [((view - mean) * s).T for view, (mean, s) in zip(views, self.scalings, strict=True)]
        X = [Xv / np.linalg.norm(Xv, axis=0) for Xv in X]
        return [np.pad(Xv, ((0, max(self.m - len(Xv), 0)), (0, 0))) for Xv in X]

    def partial_fit_predict(self, views):
        R, n = self.prepare(views), len(views[0])
        if self.K is None:
            seeds = KMeans(self.m, n_init=1, max_iter=10, random_state=self.seed)
            H = np.eye(self.m)[:, seeds.fit_predict(np.vstack(R).T)]
        else:
            R = [np.hstack(pair) for pair in zip(R, self.K, strict=True)]
            H = simplex(consensus(R, self.C, self.alpha))
        self.C, H, self.alpha, losses, labels = solve(R, H, self.k)

        # The knowledge base holds its samples and then its anchors, which the new ones replace.
        ranked = np.argsort(losses[: n + self.remembered])
        anchors = [Cv[:, H.any(axis=1)] for Cv in self.C]
        given = anchors[0].shape[1]
        pool = np.vstack([np.hstack([A, Rv[:, ranked]]) for A, Rv in zip(anchors, R, strict=True)])
        kept = ranked[select(pool, given, self.size)[given:] - given]
        self.K = [np.hstack([Rv[:, kept], A]) for A, Rv in zip(anchors, R, strict=True)]
        self.remembered = len(kept)

        joined = np.vstack(R)
        centres = np.array([joined[:, labels == j].mean(axis=1) for j in range(self.k)])
        if self.first_centres is None:
            self.first_centres = centres
        return align(centres, self.first_centres)[labels[:n]]
