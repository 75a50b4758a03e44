"""Blocks of rows in order of arrival, taken from the front in batches."""

from collections import Counter, deque
from collections.abc import Callable, Iterator

import numpy as np

from viewkeel.wire.rows import Rows, ViewForm


class RowQueue:
    def __init__(self) -> None:
        self._blocks: deque[tuple[Rows, float]] = deque()
        self._rows = 0
        self.size = 0
        # How many blocks have a view of each form.
        self.forms: Counter[ViewForm] = Counter()

    def __len__(self) -> int:
        return self._rows

    def __iter__(self) -> Iterator[Rows]:
        return (block for block, _ in self._blocks)

    @property
    def since(self) -> float:
        """When the oldest row came."""
        return self._blocks[0][1] if self._blocks else np.inf

    @property
    def oldest_offset(self) -> float:
        return min((block.offsets.min() for block in self), default=np.inf)

    def append(self, block: Rows, now: float) -> None:
        self._blocks.append((block, now))
        self._count(block, 1)

    def take(self, most: int, span: int | None = None) -> list[Rows]:
        """Up to `most` rows, all from within `span` messages of the first."""
        taken: list[Rows] = []
        while self._blocks and most > 0:
            block, since = self._blocks[0]
            count = min(most, len(block))
            if span is not None:
                beyond = abs(block.offsets[:count] - (taken or [block])[0].offsets[0]) >= span
                count = int(beyond.argmax()) if beyond.any() else count
            if count == 0:
                break
            self._count(self._blocks.popleft()[0], -1)
            if count < len(block):
                block, rest = block.select(slice(count)), block.select(slice(count, None))
                self._blocks.appendleft((rest, since))
                self._count(rest, 1)
            taken.append(block)
            most -= count
        return taken

    def extract(self, chosen: Callable[[Rows], np.ndarray]) -> list[tuple[Rows, float]]:
        """The rows that `chosen` marks in each block, wherever they are, and when they came."""
        taken = []
        for _ in range(len(self._blocks)):
            block, since = self._blocks.popleft()
            if not (mask := chosen(block)).any():
                self._blocks.append((block, since))
                continue
            self._count(block, -1)
            if not mask.all():
                self.append(block.select(np.flatnonzero(~mask)), since)
                block = block.select(np.flatnonzero(mask))
            taken.append((block, since))
        return taken

    def _count(self, block: Rows, sign: int) -> None:
        self._rows += sign * len(block)
        self.size += sign * block.size
        self.forms += Counter(dict.fromkeys(block.forms, sign))
