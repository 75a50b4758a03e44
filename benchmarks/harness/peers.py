"""What a skilled user would assemble from scikit-learn and river."""

import numpy as np
from sklearn.cluster import KMeans, MiniBatchKMeans, SpectralClustering
from sklearn.preprocessing import StandardScaler, normalize

SCALINGS = ("unscaled", "standardised", "unit rows")


def joined(views: list[np.ndarray], scaling: str, scaler: StandardScaler) -> np.ndarray:
    rows = np.hstack([normalize(view) for view in views] if scaling == "unit rows" else views)
    return scaler.partial_fit(rows).transform(rows) if scaling == "standardised" else rows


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


def kmeans(clusters: int, seed: int) -> KMeans:
    return KMeans(clusters, n_init=3, random_state=seed)


def spectral(clusters: int, seed: int) -> SpectralClustering:
    return SpectralClustering(
        clusters, affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=seed
    )
