"""What a useless or a weak view costs beside an embedding."""

from dataclasses import replace
from string import ascii_lowercase

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks.harness import LabelledSet, Target
from benchmarks.streams.protocol import fresh_labels, percent_right
from benchmarks.streams.sets import Streams

REGIONS = 5


def side_columns(streams: Streams) -> list[Target]:
    """Fields that a record often has, drawn with no regard to its topic."""
    data = streams.first_view("banking77")
    rng, rows = np.random.default_rng(0), len(data)
    amount, age, visits = (
        rng.lognormal(3, 1, rows),
        rng.integers(18, 90, rows),
        rng.poisson(2, rows),
    )
    unix_time = 1.7e9 + rng.exponential(30, rows).cumsum()
    region = rng.integers(REGIONS, size=rows)
    extras = {
        "three numbers": np.column_stack([amount, age, visits]),
        "a timestamp": unix_time[:, None],
        "a one-hot region": np.eye(REGIONS)[region],
    }
    return _costs(streams, data, extras)


def weak_view(streams: Streams) -> list[Target]:
    """Each letter's share of the text, which tells a little of its topic."""
    texts = map(str.lower, streams.texts())
    counts = np.array([list(map(text.count, ascii_lowercase)) for text in texts], np.float32)
    stored = streams.read("banking77")
    [letters] = replace(stored, views=[normalize(counts, "l1")]).shuffled(0).views
    return _costs(streams, streams.first_view("banking77"), {"letter frequencies": letters})


def _costs(streams: Streams, data: LabelledSet, extras: dict[str, np.ndarray]) -> list[Target]:
    def score(*more: np.ndarray) -> float:
        labels = fresh_labels(streams, replace(data, views=[*data.views, *more]))
        return percent_right(data.truth, labels)

    alone = score()
    return [
        Target(f"cost of adding {name}, points", alone - score(view), at_most=3)
        for name, view in extras.items()
    ]
