"""Gaussian clusters seen through several views."""

import numpy as np


def blobs(sizes, columns=16, views=1, separation=12.0, seed=0):
    """Views and their truth, shuffled. The nearest centres are `separation` deviations apart."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    result = []
    for _ in range(views):
        centres = rng.standard_normal((len(sizes), columns))
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
        centres *= separation / gaps[gaps > 0].min(initial=separation)
        noise = rng.standard_normal((len(truth), columns))
        result.append((centres[truth] + noise).astype(np.float32))
    return result, truth


def texts(rows=300, topics=4, words=2_000, length=30, seed=0):
    """Dense word counts, a third of them drawn from the row's topic, and the topics."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(topics, size=rows)
    topical = truth[:, None] * 40 + rng.integers(40, size=(rows, length))
    drawn = np.where(
        rng.random((rows, length)) < 1 / 3, topical, rng.integers(words, size=topical.shape)
    )
    counts = np.zeros((rows, words), np.float32)
    np.add.at(counts, (np.arange(rows)[:, None], drawn), 1)
    return counts, truth
