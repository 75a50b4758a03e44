"""Made-up streams, each unlike the usual one in one way."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from benchmarks.harness import Bench, LabelledSet

NOISE = 2.0
WORDS_A_ROW, WORDS_A_TOPIC = 40, 400
QUICK_SHRINK = 20


@dataclass(frozen=True)
class Shape:
    rows: int = 40_000
    batch_rows: int = 2_000
    views: int = 3
    columns: int = 64
    classes: int = 10
    is_sparse: bool = False
    count_given: bool = True
    # The share of items that each lack one view.
    lacking: float = 0

    @property
    def clusters(self) -> int | str:
        return self.classes if self.count_given else "auto"

    def make(self) -> LabelledSet:
        rng = np.random.default_rng(0)
        truth = rng.integers(self.classes, size=self.rows)
        make_view = self._words if self.is_sparse else self._blobs
        views = [make_view(truth, rng) for _ in range(self.views)]
        for row in np.flatnonzero(rng.random(self.rows) < self.lacking):
            views[row % self.views][row] = np.nan
        return LabelledSet("made up", views, truth)

    def batches(self, data: LabelledSet) -> list[list[np.ndarray]]:
        """At least two, so that there is a second half."""
        return data.batches(max(self.rows // self.batch_rows, 2))

    def _blobs(self, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        centres = rng.standard_normal((self.classes, self.columns), np.float32)
        return centres[truth] + NOISE * rng.standard_normal((self.rows, self.columns), np.float32)

    def _words(self, truth: np.ndarray, rng: np.random.Generator) -> sparse.csr_array:
        """Half of a row's words come from its class's topic, and half from anywhere."""
        topics = rng.integers(self.columns, size=(self.classes, WORDS_A_TOPIC), dtype=np.int32)
        rows = np.repeat(np.arange(self.rows, dtype=np.int32), WORDS_A_ROW)
        words = topics[truth[rows], rng.integers(WORDS_A_TOPIC, size=len(rows))]
        words[::2] = rng.integers(self.columns, size=len(rows) // 2)
        ones = np.ones(len(rows), np.float32)
        return sparse.csr_array((ones, (rows, words)), (self.rows, self.columns))


SHAPES = {
    "usual": Shape(),
    "50 rows a batch": Shape(batch_rows=50),
    "20,000 rows a batch, 10x the rows": Shape(rows=400_000, batch_rows=20_000),
    "8 columns": Shape(columns=8),
    "20,000 sparse columns": Shape(columns=20_000, is_sparse=True),
    "2 clusters": Shape(classes=2),
    "500 clusters": Shape(classes=500),
    "12 views": Shape(views=12),
    "count not given": Shape(count_given=False),
    "30% lack a view": Shape(lacking=0.3),
}


def shapes(bench: Bench) -> dict[str, Shape]:
    shrink = QUICK_SHRINK if bench.quick else 1
    return {name: replace(shape, rows=shape.rows // shrink) for name, shape in SHAPES.items()}
