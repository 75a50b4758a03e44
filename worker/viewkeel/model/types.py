"""Names for the shapes of data that every model takes."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from scipy import sparse

Mode = Literal["batches", "views"]
type ItemId = str | int

# A row an item, no infinities, possibly read-only. Float32, or float64 where that might matter (see
# `precision`). NaN is a missing cell. An item lacks the view if its dense row is all NaN, or if its
# sparse row stores nothing. A sparse matrix holds NaN only in rows that came dense.
type Matrix = np.ndarray | sparse.csr_array
type Views = Mapping[str, Matrix]

NO_CLUSTER = -1
