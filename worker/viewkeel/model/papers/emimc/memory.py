"""Past representations, and their sum under power-law forgetting (eq. 5 and 6)."""

import msgspec
import numpy as np

from viewkeel.model.stages.linalg import TINY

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
    total = np.zeros((items, layers[0].codes.shape[1]), np.float32)
    cover = np.zeros(items, np.float32)
    for layer, weight in zip(layers, layer_weights(layers, decay).tolist(), strict=True):
        total[: len(layer.codes)] += layer.codes * (weight * layer.cover)[:, None]
        cover[: len(layer.codes)] += weight * layer.cover
    total /= np.maximum(cover, TINY)[:, None]
    return total, cover


def bounded(layers: list[Layer], window: int) -> list[Layer]:
    """At most `window` layers. The two oldest are averaged, as their weights differ least."""
    if len(layers) <= window:
        return layers
    codes, cover = recalled(layers[:2], 0, len(layers[1].codes))
    return [Layer(MERGED_NAME, codes, cover, layers[0].views + layers[1].views), *layers[2:]]
