"""The routines that both methods use."""

import numpy as np

from viewkeel.model.linalg import sample_rows
from viewkeel.model.matrices import present_rows
from viewkeel.model.papers.kmeans import best_start
from viewkeel.model.types import Matrix

RESTARTS = 10
FIT_ROWS = 5_000


def nearest_orthonormal(matrix: np.ndarray) -> np.ndarray:
    """U V' from the thin SVD, which solves the orthogonal Procrustes problem."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def sampled_centres(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` centres: the best of some k-means runs on a sample, in any order of rows."""
    by_content = np.argsort(points.sum(axis=1))
    sample = points[by_content[sample_rows(len(points), max(FIT_ROWS, 10 * count), rng)]]
    return best_start(sample, count, RESTARTS, rng)


def column_means(data: Matrix) -> np.ndarray:
    """In float64, of the cells that are not missing; zero for a column with none."""
    if isinstance(data, np.ndarray):
        known = ~np.isnan(data)
        return data.sum(axis=0, dtype=np.float64, where=known) / np.maximum(known.sum(axis=0), 1)
    gaps, columns = np.isnan(data.data), data.shape[1]
    counts = present_rows(data).sum() - np.bincount(data.indices[gaps], minlength=columns)
    return np.bincount(data.indices, np.where(gaps, 0, data.data), columns) / np.maximum(counts, 1)
