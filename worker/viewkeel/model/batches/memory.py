"""The knowledge base: examples of each cluster, and the rows that wait for the next review."""

import msgspec
import numpy as np

from viewkeel.model.batches.sample import Sample, join

ROWS = 4_000
ROWS_PER_CLUSTER = 20
# Wide rows are rationed by bytes: more while the model is still learning, fewer once it rests.
LEARNING_BYTES = 16 * 2**20
RESTING_BYTES = 5 * 2**20
FEWEST_ROWS = 200
FEWEST_PER_CLUSTER = 8


def capacity(clusters: int, row_bytes: float = 0, budget: int = LEARNING_BYTES) -> int:
    fewest = max(FEWEST_ROWS, FEWEST_PER_CLUSTER * clusters)
    most = max(ROWS, ROWS_PER_CLUSTER * clusters)
    return int(min(max(budget / max(row_bytes, 1), fewest), most))


def seniority(labels: np.ndarray) -> np.ndarray:
    """For each row, the number of later rows with the same label."""
    order = np.argsort(labels, kind="stable")
    later = np.empty(len(labels), np.int64)
    later[order] = np.searchsorted(labels[order], labels[order], "right") - np.arange(len(labels))
    return later - 1


def thinned(sample: Sample, rows: int, *, balance: bool) -> Sample:
    """At most `rows` rows. The largest clusters give up their oldest, so a quiet one keeps its."""
    if len(sample) <= rows:
        return sample
    rank = seniority(sample.labels * balance)
    return sample.take(np.sort(np.argsort(rank, kind="stable")[:rows]))


class Inbox(msgspec.Struct):
    """The rows that wait for the next review.

    Blocks are merged like a binary counter's digits, so that adding rows is cheap and leaves the
    large blocks as they were last stored.
    """

    blocks: list[Sample] = []

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    def add(self, block: Sample) -> None:
        self.blocks.append(block)
        while len(self.blocks) > 1 and 2 * len(self.blocks[-1]) > len(self.blocks[-2]):
            self.blocks[-2:] = [join(self.blocks[-2:])]

    def is_full(self, clusters: int) -> bool:
        rows = len(self)
        return rows > 0 and rows >= capacity(clusters, sum(b.nbytes for b in self.blocks) / rows)
