"""Made-up sentence embeddings: unit rows around topics of uneven size, with a shared direction."""

from copy import deepcopy
from functools import cache

import numpy as np

from tests.model.consumer import Consumer
from viewkeel import BatchClusterer
from viewkeel.model.linalg import unit_rows

COLUMNS, USUAL_TOPICS, ALL_TOPICS = 96, 8, 200
# A topic's rows vary mainly along a few directions of its own.
FACETS = 6


class Topics:
    """Topics from 0 to `USUAL_TOPICS` - 1 make up the usual stream, and the others are spare.

    With `themes`, each topic lies near those that have the same remainder by that number.
    """

    def __init__(self, seed=0, *, noise=0.8, themes=0):
        self.rng, self.noise = np.random.default_rng(seed), noise
        self.centres = self._directions(ALL_TOPICS)
        if themes:
            theme = self._directions(themes)[np.arange(ALL_TOPICS) % themes]
            self.centres = unit_rows(theme + 0.6 * self.centres)
        self.centres += 0.5 * self._directions(1)
        self.facets = self._directions(ALL_TOPICS * FACETS).reshape(ALL_TOPICS, FACETS, COLUMNS)

    def draw(self, rows, among=range(USUAL_TOPICS)):
        """Rows and their topics. The first topic is about three times as common as the eighth."""
        shares = 1 / np.arange(3, len(among) + 3)
        truth = self.rng.choice(among, rows, p=shares / shares.sum())
        return self.rows(truth), truth

    def rows(self, truth):
        amounts = self.rng.normal(size=(len(truth), FACETS)) / FACETS**0.5
        spread = 0.6 * np.einsum("ij,ijk->ik", amounts, self.facets[truth])
        spread += 0.8 * self._directions(len(truth))
        return unit_rows(self.centres[truth] + self.noise * spread).astype(np.float32)

    def of(self, topic, rows=50):
        return self.rows(np.full(rows, topic))

    def junk(self, rows):
        return self._directions(rows).astype(np.float32)

    def _directions(self, count):
        return unit_rows(self.rng.normal(size=(count, COLUMNS)))


def started(clusterer=BatchClusterer, clusters="auto", rows=2_000, **settings):
    """A consumer of a model that has learned the usual topics, with no events left to take.

    The tests share that work, so patch a parameter only after this call.
    """
    return deepcopy(_started(clusterer, clusters, rows, **settings))


@cache
def _started(clusterer, clusters, rows, **settings):
    consumer, topics = Consumer(clusterer(clusters)), Topics(**settings)
    consumer.begin(topics.draw(rows)[0], size=500)
    consumer.take_events()
    return consumer, topics


def label_of(consumer, rows):
    """The one that nearly all these rows get."""
    labels, counts = np.unique(consumer.model.predict({"text": rows}), return_counts=True)
    assert counts.max() >= 0.9 * len(rows)
    return labels[counts.argmax()]
