"""Matches a view's rows to the items seen so far, by id and never by position."""

import numpy as np

from viewkeel import limits
from viewkeel.model.types import ItemId


def match_items(known: list[ItemId], ids: list[ItemId]) -> tuple[list[ItemId], np.ndarray]:
    """All the items, with the new ones last, and the place among them of each of `ids`."""
    if not known or ids == known:
        return list(ids), np.arange(len(ids))
    places = dict(zip(known, range(len(known)), strict=True))
    rows = np.fromiter((places.setdefault(item, len(places)) for item in ids), np.intp, len(ids))
    limits.require_at_most(limits.VIEW_ROWS, len(places), "items")
    return list(places), rows


def grown(values: np.ndarray, items: int, fill: float = 0) -> np.ndarray:
    """A copy of `values` with a row for each of `items`; the new rows hold `fill`."""
    result = np.full((items, *values.shape[1:]), fill, values.dtype)
    result[: len(values)] = values
    return result
