"""Tells the rows that resemble no others, before any clusters are known."""

import numpy as np

from viewkeel.model.batches.labelling.encoder import Codes
from viewkeel.model.stages.linalg import sample_rows, squared_distances
from viewkeel.model.stages.misfit import fence_of, log_misfit

REFERENCES = 400
# A row needs this many like it not to be alone.
COMPANY = 5
MOST_SUSPECTS = 2_000
# An outlier this many times further out than the fence has distorted the scaling.
GROSS = 3.0


def find_strays(codes: Codes, trusted: int, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    """A mask of the rows far from all others, and whether any is grossly so.

    The first `trusted` rows have passed before.
    """
    points, leftover = np.hstack(codes.views), codes.leftover.sum(axis=1)
    references = sample_rows(len(points), REFERENCES, rng)
    distances = squared_distances(points, points[references])
    distances[references, np.arange(len(references))] = np.inf
    logs = log_misfit(distances.min(axis=1) + leftover)
    fence = fence_of(logs)
    logs[:trusted] = fence

    # The references may have missed a small cluster, or hit one of a pair of outliers.
    suspects = np.flatnonzero(logs > fence)[:MOST_SUSPECTS]
    if len(suspects) > COMPANY:
        among = np.partition(squared_distances(points[suspects], points[suspects]), COMPANY)
        logs[suspects] = log_misfit(among[:, COMPANY] + leftover[suspects])
    return logs > fence, bool(logs.max() > fence + np.log(GROSS))
