"""Small labelled multi-view data for tests of the models."""

import numpy as np


def blobs(rows=300, widths=(12, 30, 5), clusters=4, noise=0.5, seed=0):
    """Views of the same well-separated classes, in random order, and the classes."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(rows) % clusters
    views = [
        rng.normal(size=(clusters, width))[truth] + noise * rng.normal(size=(rows, width))
        for width in widths
    ]
    return [view.astype(np.float32) for view in views], truth
