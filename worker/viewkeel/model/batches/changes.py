"""Tells a change in how items are measured from a change in the items."""

import numpy as np

from viewkeel.model.batches.labeller import Labeller, Reading
from viewkeel.model.batches.norms import STRANGE
from viewkeel.model.batches.watch import ALARM, view_evidence

# Rows whose median strangeness is below this are as usual.
ORDINARY = 0.5


def is_mixed(clusters: np.ndarray, count: int) -> bool:
    """Whether the rows are spread over the clusters, and not gathered in a few."""
    shares = np.bincount(clusters) / max(len(clusters), 1)
    return bool(0 < shares @ shares <= 1 / max(min(count, len(clusters)) / 3, 1.5))


def changed_views(labeller: Labeller, reading: Reading) -> tuple[list[int], int]:
    """The views, at most half of them, without which the fresh rows would be as usual.

    Also the row at which they changed.
    """
    totals = np.cumsum(view_evidence(reading.view_strangeness), axis=0)
    totals = np.vstack([np.zeros_like(totals[:1]), totals])
    strain = totals[-1] - totals.min(axis=0)
    onset = int(totals[:, strain.argmax()].argmin())
    if strain.max() < ALARM / 2:
        return [], 0
    codes = reading.codes.take(slice(onset, None))
    misfit = np.abs(reading.view_strangeness[onset:]).sum(axis=0)
    misfit /= np.maximum(codes.present.sum(axis=0), 1)
    suspects = [int(view) for view in np.argsort(-misfit) if misfit[view] > STRANGE]
    for count in range(1, min(len(suspects), int(np.count_nonzero(misfit)) // 2) + 1):
        rest = labeller.read_codes(codes.without(suspects[:count]))
        if np.median(rest.strangeness) < ORDINARY and is_mixed(rest.clusters, len(labeller.ids)):
            return suspects[:count], onset
    return [], 0
