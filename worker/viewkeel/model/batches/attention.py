"""Which rows the watch is shown, where a glance spares the labeller from reading them all."""

from functools import partial

import msgspec
import numpy as np

from viewkeel.model.batches.labelling.glance import Glimpse

# A small batch is shown whole. Of a larger one, so many rows are, or else this share.
SMALL_BATCH, SAMPLE_ROWS, SAMPLE_SHARE = 500, 64, 1 / 32
# The usual mixture is that of about this many rows.
MIXTURE_ROWS = 20_000
# In deviations: what a surge loses at each step, where it has all rows shown, and its ceiling.
EBB, HIGH, HIGHEST = 1.0, 3.5, 8.0

_GOLDEN = (5**0.5 - 1) / 2
_EMPTY = partial(np.zeros, 0)


class Attention(msgspec.Struct):
    """A new concept's rows look odd at a glance, or swell the clusters that they are taken for.

    The arrays have an entry for each cluster, and then one for the odd rows.
    """

    rows: int = 0
    mixture: np.ndarray = msgspec.field(default_factory=_EMPTY)
    surges: np.ndarray = msgspec.field(default_factory=_EMPTY)

    def choose(self, glimpse: Glimpse, clusters: int, step: int, *, wary: bool) -> np.ndarray:
        """A mask of the rows: a fair sample, or all of them at any sign of a change."""
        rows = len(glimpse.odd)
        counts = np.bincount(np.where(glimpse.odd, clusters, glimpse.clusters), None, clusters + 1)
        if self._is_surging(counts, rows) or wary or rows <= SMALL_BATCH:
            return np.ones(rows, bool)
        # Multiples of the golden ratio spread evenly, and fall in with no period of the rows.
        places = (step + np.arange(max(SAMPLE_ROWS, int(SAMPLE_SHARE * rows)))) * _GOLDEN % 1
        chosen = np.zeros(rows, bool)
        chosen[(places * rows).astype(np.intp)] = True
        return chosen

    def _is_surging(self, counts: np.ndarray, rows: int) -> bool:
        if not self.rows:
            self.rows, self.mixture, self.surges = rows, counts / rows, np.zeros(len(counts))
            return True
        # The root of a count varies by a half, and the usual mixture is itself an estimate.
        deviation = (1 + rows / self.rows) ** 0.5 / 2
        excess = (np.sqrt(counts) - np.sqrt(self.mixture * rows)) / deviation
        self.surges = (self.surges + excess - EBB).clip(0, HIGHEST)
        self.rows = min(self.rows + rows, max(MIXTURE_ROWS, rows))
        self.mixture += (counts - self.mixture * rows) / self.rows
        return bool(self.surges.max() > HIGH)
