"""What a skilled user would assemble from scikit-learn, river, EVoC or a few lines."""

import numpy as np
from sklearn.cluster import KMeans, MiniBatchKMeans, SpectralClustering
from sklearn.preprocessing import StandardScaler, normalize

SCALINGS = ("unscaled", "standardised", "unit rows")


def joined(views: list[np.ndarray], scaling: str, scaler: StandardScaler) -> np.ndarray:
    rows = np.hstack([normalize(view) for view in views] if scaling == "unit rows" else views)
    return scaler.partial_fit(rows).transform(rows) if scaling == "standardised" else rows


def unit_rows(views: list[np.ndarray]) -> np.ndarray:
    """The views side by side with equal weight, so that a dot product is their mean cosine."""
    return normalize(np.hstack([normalize(view) for view in views]))


class MiniBatchPeer:
    """No cluster is ever reassigned, as that would change what its ID means."""

    def __init__(self, clusters: int, scaling: str = "unscaled", seed: int = 0) -> None:
        self.scaling, self.scaler = scaling, StandardScaler(copy=False)
        self.kmeans = MiniBatchKMeans(
            clusters, reassignment_ratio=0, compute_labels=False, random_state=seed
        )

    def partial_fit_predict(self, views: list[np.ndarray]) -> np.ndarray:
        return self.label_joined(joined(views, self.scaling, self.scaler))

    def label_joined(self, rows: np.ndarray) -> np.ndarray:
        return self.kmeans.partial_fit(rows).predict(rows)


class LeaderPeer:
    """The leader rule: a unit row joins the nearest mean, or, below a cosine, leads a new one."""

    def __init__(self, threshold: float) -> None:
        self.threshold, self.sums = threshold, []

    def label_joined(self, rows: np.ndarray) -> np.ndarray:
        # One product for the batch; a row then changes the cosines of its own cluster alone.
        cosines = np.full((len(rows), len(self.sums) + len(rows)), -np.inf, rows.dtype)
        if self.sums:
            cosines[:, : len(self.sums)] = rows @ normalize(np.array(self.sums)).T
        labels = np.empty(len(rows), int)
        for place, row in enumerate(rows):
            label = cosines[place].argmax()
            if cosines[place, label] < self.threshold:
                label = len(self.sums)
                self.sums.append(np.zeros_like(row))
            total = self.sums[label]
            total += row
            cosines[place:, label] = rows[place:] @ (total / np.linalg.norm(total))
            labels[place] = label
        return labels


class RiverPeer:
    """river's KMeans on standardised rows, which it takes one dict at a time."""

    def __init__(self, clusters: int, seed: int = 0) -> None:
        from river import cluster  # only the benchmarks' environment has it

        self.scaler = StandardScaler(copy=False)
        self.kmeans = cluster.KMeans(clusters, halflife=0.1, sigma=0.1, seed=seed)

    def partial_fit_predict(self, views: list[np.ndarray]) -> np.ndarray:
        rows = joined(views, "standardised", self.scaler).tolist()
        return np.array([self.kmeans.learn_predict_one(dict(enumerate(row))) for row in rows])


class RefitPeer:
    """Keeps every view at unit rows, and fits KMeans again whenever one comes."""

    def __init__(self, clusters: int, seed: int = 0) -> None:
        self.kmeans, self.views = KMeans(clusters, copy_x=False, random_state=seed), []

    def add_view(self, view: np.ndarray) -> np.ndarray:
        self.views.append(normalize(view))
        return self.kmeans.fit_predict(np.hstack(self.views))


def evoc_labels(rows: np.ndarray, seed: int = 0) -> np.ndarray:
    """EVoC sees all the unit rows at once. Its noise would count as wrong, so it is placed too."""
    from evoc import EVoC  # optional, for it needs tqdm, which is partly under the MPL

    labels = EVoC(random_state=seed).fit_predict(rows)
    noise = labels < 0
    if noise.any() and not noise.all():
        ids = np.unique(labels[~noise])
        means = normalize(np.array([rows[labels == label].mean(axis=0) for label in ids]))
        labels[noise] = ids[np.argmax(rows[noise] @ means.T, axis=1)]
    return labels


def kmeans(clusters: int, seed: int) -> KMeans:
    return KMeans(clusters, n_init=3, random_state=seed)


def spectral(clusters: int, seed: int) -> SpectralClustering:
    return SpectralClustering(
        clusters, affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=seed
    )
