"""Names for the shapes of data that every model takes."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

Mode: TypeAlias = Literal["batches", "views"]
ItemId: TypeAlias = str | int

# Float32, a row an item, no infinities, possibly read-only. NaN is a missing cell, and a dense
# row that is all NaN means that the item lacks the view. Sparse matrices hold no NaN: there,
# a row with no stored entry means so.
Matrix: TypeAlias = np.ndarray | sparse.csr_array
Views: TypeAlias = Mapping[str, Matrix]

NO_CLUSTER = -1
