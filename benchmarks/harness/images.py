"""Views computed from small grey images: Fashion-MNIST's three, and two of the digits."""

import gzip
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits

# Where Debian's dataset-fashion-mnist puts the original files.
FASHION_FILES = Path("/usr/share/datasets/fashion-mnist")
ORIENTATIONS, CELL = 9, 4
INK = 0.05
CHUNK_IMAGES = 1_000


def digits() -> tuple[list[np.ndarray], np.ndarray]:
    loaded = load_digits()
    images = loaded.images.astype(np.float32) / 16
    return [pixels(images), line_profiles(images)], loaded.target


def build_fashion(path: Path) -> None:
    images = _read_idx("train-images-idx3-ubyte.gz") / np.float32(255)
    chunks = np.split(images, len(images) // CHUNK_IMAGES)
    views = {
        f"view{place}": np.vstack([describe(chunk) for chunk in chunks], dtype=np.float32)
        for place, describe in enumerate((pixels, gradient_histograms, line_profiles))
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".unfinished.npz")
    np.savez(unfinished, **views, labels=_read_idx("train-labels-idx1-ubyte.gz").astype(np.int32))
    unfinished.replace(path)


def pixels(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1)


def gradient_histograms(images: np.ndarray) -> np.ndarray:
    """HOG: edge strength by direction in each cell, with each 2 x 2 block at about unit length."""
    down, across = np.gradient(images, axis=(1, 2))
    half_turns = np.arctan2(down, across) % np.pi / np.pi
    direction = (half_turns * ORIENTATIONS).astype(int).clip(max=ORIENTATIONS - 1)
    side = images.shape[1] // CELL
    image, row, column = np.indices(images.shape, sparse=True)
    shape = (len(images), side, side, ORIENTATIONS)
    bins = np.ravel_multi_index((image, row // CELL, column // CELL, direction), shape)
    cells = np.bincount(bins.ravel(), np.hypot(across, down).ravel(), np.prod(shape)).reshape(shape)
    windows = np.moveaxis(sliding_window_view(cells, (2, 2), axis=(1, 2)), 3, -1)
    blocks = windows.reshape(len(images), -1, 4 * ORIENTATIONS)
    return pixels(blocks / (np.linalg.norm(blocks, axis=2, keepdims=True) + 1e-3))


def line_profiles(images: np.ndarray) -> np.ndarray:
    """Four statistics of each column of pixels, then of each row."""
    return np.hstack(
        [
            statistic
            for lines in (images, images.swapaxes(1, 2))
            for statistic in (
                lines.mean(axis=1),
                lines.std(axis=1),
                (lines > INK).mean(axis=1),
                abs(lines[:, 1:] - lines[:, :-1]).mean(axis=1),
            )
        ],
        dtype=np.float32,
    )


def _read_idx(name: str) -> np.ndarray:
    """An IDX file of bytes: its fourth byte counts the dimensions, whose sizes follow."""
    with gzip.open(FASHION_FILES / name) as file:
        shape = np.frombuffer(file.read(4 * file.read(4)[3]), ">u4")
        return np.frombuffer(file.read(), np.uint8).reshape(shape)
