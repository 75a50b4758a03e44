"""Tells the rows that resemble no others, before any clusters are known."""

import numpy as np

from viewkeel.model.batches.labelling.encoder import Codes
from viewkeel.model.batches.labelling.norms import LEAST_FENCE
from viewkeel.model.stages.linalg import (
    distance_factors,
    row_chunks,
    sample_rows,
    squared_distances,
)
from viewkeel.model.stages.misfit import STRANGE, log_misfit, norm_of

REFERENCES = 400
# Deviations past the median. Doubtful rows go too: the memory can spare them.
STRAY = 3.0
SAME = 1e-4
# A row needs this many like it not to be alone.
COMPANY = 5
# Among few fellows, those are this much further off than the nearest of many would be.
FEW_FELLOWS = 1.5
MOST_SUSPECTS = 2_000
# An outlier this many times further out than the fence has distorted the scaling.
GROSS = 3.0


def find_strays(codes: Codes, trusted: int, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    """A mask of the rows far from all others, and whether any is grossly so.

    The first `trusted` rows have passed before.
    """
    points, leftover = np.hstack(codes.views), codes.leftover.sum(axis=1)
    logs = log_misfit(_to_nearest(points, sample_rows(len(points), REFERENCES, rng)) + leftover)
    middle, spread = norm_of(logs)
    fence = max(middle + STRAY * spread, LEAST_FENCE)

    # The references may have missed a small cluster, or hit one of a pair of outliers.
    suspects = trusted + np.flatnonzero(logs[trusted:] > fence)[:MOST_SUSPECTS]
    loose = np.union1d(suspects, np.flatnonzero(logs > middle + STRANGE * spread)[-MOST_SUSPECTS:])
    if len(loose) > COMPANY:
        among = np.partition(squared_distances(points[suspects], points[loose]), COMPANY)
        logs[suspects] = log_misfit(among[:, COMPANY] / FEW_FELLOWS + leftover[suspects])
    logs[:trusted] = fence
    return logs > fence, bool(logs.max() > fence + np.log(GROSS))


def _to_nearest(points: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Each row's squared distance from the nearest reference that is not itself or its copy."""
    left, right = distance_factors(points)
    right, nearest = right[references], np.empty(len(points), np.float32)
    for chunk in row_chunks(len(points), len(references)):
        distances = right @ left[chunk].T
        distances[distances <= SAME] = np.inf
        nearest[chunk] = distances.min(axis=0)
    return np.where(np.isfinite(nearest), nearest, 0)
