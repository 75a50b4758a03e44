"""The traffic of the races, encoded beforehand."""

from dataclasses import dataclass, replace

import msgpack
import numpy as np

from benchmarks.harness import Bench, LabelledSet
from benchmarks.kafka.rig import Keyed
from tests.support.topics import batch_message

WIDE, NARROW = "wide rows, 80 a message", "narrow rows, one a message"
WARM_UP_ROWS = 10_000
# The rows after the warm-up at which the upset stream gains a class.
UPSET_AFTER = 50_000


@dataclass(frozen=True)
class Load:
    clusters: int
    rows_a_message: int
    warm_up: list[Keyed]
    timed: list[Keyed]

    @property
    def rows(self) -> int:
        return len(self.timed) * self.rows_a_message


def wide(bench: Bench) -> Load:
    """Sent three times over, so that the wait for a last commit is a small part of the race."""
    load = load_of(stretched(bench.load("fashion"), 14_000 if bench.quick else 60_000), 80)
    return load if bench.quick else replace(load, timed=3 * load.timed)


def narrow(bench: Bench) -> Load:
    return load_of(stretched(bench.load("segment"), 14_000 if bench.quick else 210_000), 1)


def upset(bench: Bench) -> Load:
    """Narrow rows whose first class comes late, so that the model has to solve again."""
    data = stretched(bench.load("segment"), 16_000 if bench.quick else 220_000)
    is_late = np.cumsum(data.truth != data.truth.min()) > WARM_UP_ROWS + UPSET_AFTER
    return load_of(data.take(is_late | (data.truth != data.truth.min())), 1)


def stretched(data: LabelledSet, rows: int) -> LabelledSet:
    """Shuffled, with rows used again only if there are too few."""
    return data.take(np.random.default_rng(0).permutation(max(rows, len(data)))[:rows] % len(data))


def load_of(data: LabelledSet, rows_a_message: int, encode=None, views_of=None) -> Load:
    """`encode` takes ids and views; `views_of` picks which views a message, by its number, has."""
    encode = encode or (lambda ids, views: msgpack.packb(batch_message(ids, views)))
    messages = []
    for start in range(0, len(data), rows_a_message):
        end = min(start + rows_a_message, len(data))
        chosen = views_of(start // rows_a_message) if views_of else range(len(data.views))
        views = {f"view{v}": data.views[v][start:end] for v in chosen}
        messages.append(("bench", encode(range(start, end), views)))
    split = WARM_UP_ROWS // rows_a_message
    return Load(data.classes, rows_a_message, messages[:split], messages[split:])
