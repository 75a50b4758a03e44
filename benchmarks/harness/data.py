"""The labelled sets, each an .npz of `view0`, `view1`, ... and `labels`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from pathlib import Path

import numpy as np

from benchmarks.harness.images import FASHION_FILES, build_fashion, digits

VIEW_SETS = (
    "handwritten",
    "proteinfold",
    "scene15",
    "mnist_usps",
    "citeseer",
    "100leaves",
    "ccv",
    "cub",
    "bbc4view",
    "segment",
    "fashion",
)
# The others have too few items to come in batches.
BATCH_SETS = tuple(name for name in VIEW_SETS if name not in ("proteinfold", "cub", "bbc4view"))
BUILT_FASHION = Path(".cache/fashion.npz")
BATCH_ROWS, FEWEST_BATCHES = 2_000, 5
# Peers that see all the views at once cannot take much more.
VIEW_ROWS = 10_000
QUICK_SETS, QUICK_ROWS = ("handwritten", "segment"), 600


@dataclass(frozen=True)
class LabelledSet:
    name: str
    views: list[np.ndarray]
    truth: np.ndarray

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def classes(self) -> int:
        return len(np.unique(self.truth))

    def take(self, rows: np.ndarray | slice) -> LabelledSet:
        return replace(self, views=[view[rows] for view in self.views], truth=self.truth[rows])

    def shuffled(self, seed: int, rows: int | None = None) -> LabelledSet:
        return self.take(np.random.default_rng(seed).permutation(len(self))[:rows])

    def sorted_by_class(self) -> LabelledSet:
        return self.take(np.argsort(self.truth, kind="stable"))

    def batches(self, count: int | None = None) -> list[list[np.ndarray]]:
        """The views of each of some equal batches, without a copy."""
        count = count or max(FEWEST_BATCHES, ceil(len(self) / BATCH_ROWS))
        bounds = np.arange(count + 1) * len(self) // count
        return [self.take(slice(start, end)).views for start, end in pairwise(bounds)]


class Bench:
    """The data at hand, and how thoroughly to measure."""

    def __init__(self, folder: Path, quick: bool = False) -> None:
        self.folder, self.quick = folder, quick
        self.seeds = range(1 if quick else 3)
        self.repeats = 1 if quick else 5
        paths = {name: folder / f"{name}.npz" for name in VIEW_SETS}
        if not paths["fashion"].exists() and FASHION_FILES.exists() and not quick:
            paths["fashion"] = BUILT_FASHION
            if not BUILT_FASHION.exists():
                print(f"Building {BUILT_FASHION} from {FASHION_FILES}", file=sys.stderr)
                build_fashion(BUILT_FASHION)
        self.paths = {name: path for name, path in paths.items() if path.exists()}
        self.absent = [name for name in VIEW_SETS if name not in self.paths]

    def has(self, *names: str) -> bool:
        """Whether a target that is set on these can be judged."""
        return not self.quick and all(name in self.paths for name in names)

    def load(self, name: str) -> LabelledSet:
        """The set in its file's order, which is often by class; the digits if it is absent."""
        if name in self.paths:
            with np.load(self.paths[name]) as file:
                count = sum(key.startswith("view") for key in file.files)
                loaded = LabelledSet(name, [file[f"view{v}"] for v in range(count)], file["labels"])
        else:
            loaded = LabelledSet("digits", *digits())
        return loaded.shuffled(0, QUICK_ROWS) if self.quick else loaded

    def sets(self, names: tuple[str, ...]) -> Iterator[LabelledSet]:
        """Those that are present, one at a time; the digits if none is."""
        present = [n for n in names if n in self.paths and (n in QUICK_SETS or not self.quick)]
        return map(self.load, present or ["digits"])
