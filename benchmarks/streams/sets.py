"""The streams' files, each an .npz of `labels` and an array for each encoder."""

from dataclasses import replace
from importlib.util import find_spec
from itertools import pairwise

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks.harness import Bench, LabelledSet
from benchmarks.streams import stand_ins

SHUFFLED = ("banking77", "clinc150", "stackoverflow", "agnews")
IN_TIME_ORDER = ("tweets", "crisis", "headlines", "gas")
STREAMS = SHUFFLED + IN_TIME_ORDER
# Each gas comes at several concentrations, so only a count can say that six clusters are meant.
TEXT_STREAMS = tuple(name for name in STREAMS if name != "gas")
OUT_OF_SCOPE, TEXTS = "clinc150_out_of_scope", "banking77.txt"
BATCH_ROWS, OPENING_ROWS = 500, 2_000
OPENING_ROWS_A_CLASS = 3
QUICK_STREAMS, QUICK_DIVISOR = ("banking77", "tweets"), 10

Batch = dict[str, np.ndarray]


class Streams:
    """The sets at hand, and their batches. A quick run has made-up sets a tenth of the size."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self._paths = {name: bench.folder / f"{name}.npz" for name in (*STREAMS, OUT_OF_SCOPE)}
        self._paths[TEXTS] = bench.folder / TEXTS
        self.absent = [] if bench.quick else [n for n, p in self._paths.items() if not p.exists()]
        self.names = list(filter(self.has, QUICK_STREAMS if bench.quick else STREAMS))
        # Its compilation alone takes longer than a quick run.
        self.with_evoc = not bench.quick and find_spec("evoc") is not None

    def has(self, *names: str) -> bool:
        return set(names).isdisjoint(self.absent)

    def rows(self, at_full_size: int) -> int:
        return at_full_size // QUICK_DIVISOR if self.bench.quick else at_full_size

    def read(self, name: str) -> LabelledSet:
        """In the file's order. Embeddings are stored as int8, and come back as unit rows."""
        if self.bench.quick:
            return stand_ins.embeddings(name)
        with np.load(self._paths[name]) as file:
            stored = [file[key] for key in file.files if key != "labels"]
            views = [normalize(v.astype(np.float32)) if v.dtype == np.int8 else v for v in stored]
            return LabelledSet(name, views, file["labels"])

    def texts(self) -> list[str]:
        """Those of banking77, in the file's order. A line is a class, a tab and the text."""
        if self.bench.quick:
            return stand_ins.texts()
        lines = self._paths[TEXTS].read_text(encoding="utf-8").splitlines()
        return [line.split("\t")[1] for line in lines]

    def load(self, name: str, seed: int = 0) -> LabelledSet:
        """In the order of arrival."""
        data = self.read(name)
        return data if name in IN_TIME_ORDER else data.shuffled(seed)

    def first_view(self, name: str, seed: int = 0) -> LabelledSet:
        data = self.load(name, seed)
        return replace(data, views=data.views[:1])

    def batches(self, data: LabelledSet, rows: int = BATCH_ROWS) -> list[Batch]:
        """For a stream that is under way."""
        return _cut(data, rows, rows)

    def from_the_start(self, data: LabelledSet) -> list[Batch]:
        """The first batch is larger, as k-means must seed every centre from it."""
        opening = self.rows(BATCH_ROWS if data.name in IN_TIME_ORDER else OPENING_ROWS)
        return _cut(data, max(opening, OPENING_ROWS_A_CLASS * data.classes), BATCH_ROWS)


def as_batch(data: LabelledSet) -> Batch:
    return {f"view{place}": view for place, view in enumerate(data.views)}


def _cut(data: LabelledSet, first: int, later: int) -> list[Batch]:
    bounds = [0, *range(first, len(data), later), len(data)]
    return [as_batch(data.take(slice(start, end))) for start, end in pairwise(bounds)]
