"""Poorly explained rows, which wait for others like them."""

from collections.abc import Sequence

import numpy as np

from viewkeel.model import parameters as tuned
from viewkeel.model.memory import exemplars
from viewkeel.model.schema import Unexplained


def join(blocks: Sequence[Unexplained]) -> Unexplained:
    return Unexplained(
        exemplars.join([block.rows for block in blocks]),
        np.vstack([block.points for block in blocks]),
        np.concatenate([block.coverage for block in blocks]),
        np.concatenate([block.scores for block in blocks]),
    )


def take(block: Unexplained, rows: np.ndarray) -> Unexplained:
    some = exemplars.take(block.rows, rows)
    return Unexplained(some, block.points[rows], block.coverage[rows], block.scores[rows])


def without(block: Unexplained, is_dropped: np.ndarray) -> Unexplained:
    return take(block, np.flatnonzero(~is_dropped)) if is_dropped.any() else block


def add(pool: list[Unexplained], block: Unexplained) -> None:
    """A full pool lets half go."""
    if sum(map(len, pool)) + len(block) > tuned.POOL_ROWS and pool:
        whole = join(pool)
        pool[:] = [take(whole, most_promising(whole.scores, tuned.POOL_ROWS // 2))]
    exemplars.append(pool, block, join)


def most_promising(scores: np.ndarray, count: int) -> np.ndarray:
    """Of rows in order of arrival. The stranger a row, the longer it may wait."""
    age, rank = np.arange(len(scores), 0, -1), np.argsort(np.argsort(scores, kind="stable")) + 1
    return np.sort(np.argsort(age * rank**2.0, kind="stable")[:count])
