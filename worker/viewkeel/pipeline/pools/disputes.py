"""Settles what a stream's rows look like, while nothing has been learned that would decide it.

The first row has no more say than any other. Rows that disagree with it wait too, and before the
next step the majority wins.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from viewkeel.model.types import Mode
from viewkeel.wire.rows import Rows

_Choice = TypeVar("_Choice")


class Majority(NamedTuple):
    mode: Mode
    # Empty in `views` mode, where each sending of a view has a width of its own.
    widths: dict[str, int]


def majority_of(pieces: Sequence[Rows]) -> Majority:
    """Of blocks in order of arrival. A tie goes to the latest: its sender may be mended."""
    pieces = [piece for piece in reversed(pieces) if piece.learn]
    mode = _winner((piece.mode, len(piece)) for piece in pieces)
    votes: dict[str, list[tuple[int, int]]] = {}
    for piece in pieces:
        if piece.mode == mode == "batches":
            for name, width in piece.widths.items():
                votes.setdefault(name, []).append((width, len(piece)))
    return Majority(mode, {name: _winner(own) for name, own in votes.items()})


def _winner(votes: Iterable[tuple[_Choice, int]]) -> _Choice:
    tally: Counter[_Choice] = Counter()
    for choice, rows in votes:
        tally[choice] += rows
    return tally.most_common(1)[0][0]
