"""The demo's data: handwritten digits (Alpaydin and Kaynak, UCI), which scikit-learn ships."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from sklearn.datasets import load_digits

from viewkeel.adapters.files.dataset import Dataset, View
from viewkeel.adapters.replay.producing import Piece, pieces

CLASSES = 10
_DIRECTIONS = 8


def digits() -> Dataset:
    images, classes = (found := load_digits()).images.astype(np.float32), found.target
    views = {
        "pixels": images,
        "profiles": np.concatenate([images.sum(axis=1), images.sum(axis=2)], axis=1),
        "edges": _edge_directions(images),
    }
    flat = {name: view.reshape(len(images), -1).astype(np.float32) for name, view in views.items()}
    listed = ", ".join(f"{name} ({view.shape[1]})" for name, view in flat.items())
    return Dataset(
        np.arange(len(images)),
        {name: View.whole(view) for name, view in flat.items()},
        classes,
        f"{len(images):,} handwritten digits, seen through {listed}",
    )


def endless_digits(rate: float) -> Iterator[Piece]:
    """Pass after pass, each in a new order. An id is the digit and a serial number: `7-1042`."""
    dataset, serials = digits(), count()
    assert dataset.truth is not None
    for seed in count():
        for piece in pieces(dataset, "batches", dataset.order(seed), rate):
            classes = dataset.truth[np.array(piece.ids)]
            yield piece._replace(ids=[f"{digit}-{next(serials)}" for digit in classes])


def _edge_directions(images: np.ndarray) -> np.ndarray:
    """How strongly ink changes in each direction, in each 2 x 2 block of pixels."""
    down, across = np.gradient(images, axis=(1, 2))
    turns = np.rint(np.arctan2(down, across) / (2 * np.pi) * _DIRECTIONS).astype(int)
    strengths = np.eye(_DIRECTIONS)[turns % _DIRECTIONS] * np.hypot(down, across)[..., None]
    return np.sqrt(strengths.reshape(-1, 4, 2, 4, 2, _DIRECTIONS).sum(axis=(2, 4)))
