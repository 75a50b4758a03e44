"""Chooses the number of clusters from the spectrum of the neighbour graph."""

import numpy as np

ESCAPE = 0.5
CLEAR_GAP = 4.0
ESCAPE_FLOOR = 0.002


def count_clusters(values: np.ndarray, rows: int) -> int:
    """`values` are the graph's leading eigenvalues."""
    escape = 1 - values
    slow = max(np.count_nonzero(escape < ESCAPE * np.sqrt(np.arange(len(values)) / rows)), 2)
    gaps = escape[1 : slow + 1] / (escape[:-1][:slow] + ESCAPE_FLOOR)
    return int(gaps.argmax()) + 1 if gaps.max() > CLEAR_GAP and gaps.argmax() else int(slow)
