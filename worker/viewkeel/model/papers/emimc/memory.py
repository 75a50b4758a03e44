"""Past representations, and their sum under power-law forgetting (eq. 5 and 6)."""

import msgspec
import numpy as np

from viewkeel.model.linalg import TINY, row_chunks

MERGED_NAME = "(earlier views)"


class Layer(msgspec.Struct):
    """The mean representation of `views` successive views, for the items known by then.

    `cover` is the share of those views that had the item; `codes` is zero where it is zero.
    """

    name: str
    codes: np.ndarray
    cover: np.ndarray
    views: int = 1


def layer_weights(layers: list[Layer], decay: float) -> np.ndarray:
    """Eq. 5, summed over each layer's views. The latest view has age 1."""
    counts = np.array([layer.views for layer in layers])
    by_view = np.arange(counts.sum(), 0, -1.0) ** -decay
    return np.add.reduceat(by_view, counts.cumsum() - counts) / by_view.sum()


def recalled(layers: list[Layer], decay: float, items: int) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 6 for each item, over the views that had it; and the sum of those views' weights."""
    total = np.empty((items, layers[0].codes.shape[1]), np.float32)
    cover, places = np.empty(items, np.float32), np.arange(items)
    for span in row_chunks(*total.shape):
        total[span], cover[span] = _recalled_at(layers, decay, places[span])
    return total, cover


def previous_and_history(layers: list[Layer], decay: float, places: np.ndarray) -> list[np.ndarray]:
    """Those of the items at `places`, which rise. History stands in where the last view lacks."""
    if not layers:
        return []
    history = _recalled_at(layers, decay, places)[0]
    previous, (codes, cover) = history.copy(), _rows_of(layers[-1], places)
    np.copyto(previous[: len(codes)], codes, where=cover[:, None] > 0)
    return [previous, history]


def knows_any(layers: list[Layer], places: np.ndarray) -> bool:
    return any(layer.cover[places[places < len(layer.cover)]].any() for layer in layers)


def bounded(layers: list[Layer], window: int) -> list[Layer]:
    """At most `window` layers. The two oldest are averaged, as their weights differ least."""
    if len(layers) <= window:
        return layers
    codes, cover = recalled(layers[:2], 0, len(layers[1].codes))
    return [Layer(MERGED_NAME, codes, cover, layers[0].views + layers[1].views), *layers[2:]]


def _recalled_at(
    layers: list[Layer], decay: float, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    total = np.zeros((len(places), layers[0].codes.shape[1]), np.float32)
    total_cover = np.zeros(len(places), np.float32)
    for layer, weight in zip(layers, layer_weights(layers, decay).tolist(), strict=True):
        codes, cover = _rows_of(layer, places)
        total[: len(codes)] += codes * (weight * cover)[:, None]
        total_cover[: len(codes)] += weight * cover
    total /= np.maximum(total_cover, TINY)[:, None]
    return total, total_cover


def _rows_of(layer: Layer, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its codes and cover at the rising `places`, as far as it reaches."""
    known = places[: places.searchsorted(len(layer.codes))]
    return layer.codes.take(known, axis=0), layer.cover[known]
