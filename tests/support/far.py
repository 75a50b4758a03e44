"""The plain clusters of `items`, in columns so far from zero that float32 would flatten them."""

import numpy as np

from tests.support.items import views

FAR_KINDS = {
    "measurements": lambda points: 1e9 + points,
    "timestamps": lambda points: 1_700_000_000_000 + np.rint(100 * points).astype(np.int64),
    "positions": lambda points: 48.8566 + 1e-7 * points,
}


def far_view(ids, kind="measurements"):
    return FAR_KINDS[kind](views(ids, {"far": 3})["far"].astype(np.float64))
