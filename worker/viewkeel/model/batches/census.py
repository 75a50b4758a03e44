"""How often each ID is given, and so which clusters have gone quiet."""

from functools import partial

import msgspec
import numpy as np

from viewkeel.model.identity import Register
from viewkeel.model.outcome import Event
from viewkeel.model.stages.linalg import recent_average

# Rates are averaged over this many rows for each cluster.
WINDOW_PER_CLUSTER = 100
# Shares of its due rate at which a cluster goes dormant, and revives.
QUIET, BACK = 0.15, 0.4
# With fewer rows than this due in a window, a cluster's silence says nothing.
TELLING_ROWS = 30

_EMPTY = partial(np.zeros, 0)


class Census(msgspec.Struct):
    """Its arrays are indexed by ID."""

    sizes: np.ndarray = msgspec.field(default_factory=_EMPTY)
    rates: np.ndarray = msgspec.field(default_factory=_EMPTY)
    due: np.ndarray = msgspec.field(default_factory=_EMPTY)
    window: int = 1

    def reset(self, remembered: np.ndarray, events: list[Event], register: Register) -> None:
        """Take up the IDs after a review. A cluster is due its share of the memory."""
        ids, clusters = len(register.born), len(np.unique(remembered))
        self.window = WINDOW_PER_CLUSTER * max(clusters, 10)
        shares = np.bincount(remembered, minlength=ids) / len(remembered)
        self.due = np.minimum(shares, 1 / clusters)
        self.rates = np.append(self.rates, self.due[len(self.rates) :])
        self.sizes = np.append(self.sizes, np.zeros(ids - len(self.sizes)))
        for event in events:
            if event.kind == "merge":
                self.sizes[event.other] += self.sizes[event.label]
                self.rates[event.other] += self.rates[event.label]

    def count(self, given: np.ndarray, register: Register) -> list[Event]:
        """Add the number of rows `given` each ID in a step."""
        rows = int(given.sum())
        self.sizes += given
        self.rates = recent_average(self.rates, given / max(rows, 1), rows, self.window)
        quiet = self.rates < self.due * np.where(register.dormant, BACK, QUIET)
        telling = self.due * self.window >= TELLING_ROWS
        return register.mark_quiet((quiet & (telling | register.dormant)) | (self.due == 0))
