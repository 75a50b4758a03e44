"""Settles what a stream's rows look like, while nothing has been learned that would decide it.

The first row has no more say than any other. Rows that disagree with it wait too, and before the
next step the majority wins. Batches that follow whole views and bring only those are no rivals of
theirs, since a `views` stream takes them too.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from viewkeel.model.types import ItemId, Mode
from viewkeel.wire.rows import Rows


class Majority(NamedTuple):
    mode: Mode
    # Empty in `views` mode, where each sending of a view has a width of its own.
    widths: dict[str, int]


def majority_of(pieces: Sequence[Rows]) -> Majority:
    """Of blocks in order of arrival. A tie goes to the latest: its sender may be mended."""
    whole_at = _whole_views(pieces)
    pieces = [piece for piece in reversed(pieces) if piece.learn]
    mode = _winner((_side_of(piece, whole_at), len(piece)) for piece in pieces)
    votes: dict[str, list[tuple[int, int]]] = {}
    for piece in pieces:
        if piece.mode == mode == "batches":
            for name, width in piece.widths.items():
                votes.setdefault(name, []).append((width, len(piece)))
    return Majority(mode, {name: _winner(own) for name, own in votes.items()})


def _whole_views(pieces: Sequence[Rows]) -> dict[tuple[str, int], int]:
    """By name and width, the offset at which each view of several items was whole."""
    ids: dict[tuple[str, int, int], set[ItemId]] = {}
    whole_at: dict[tuple[str, int], int] = {}
    for piece in pieces:
        if piece.total_rows and piece.total_rows > 1:
            (view,) = piece.widths.items()
            (seen := ids.setdefault((*view, piece.total_rows), set())).update(piece.ids)
            if len(seen) >= piece.total_rows:
                whole_at.setdefault(view, int(piece.offsets[-1]))
    return whole_at


def _side_of(piece: Rows, whole_at: dict[tuple[str, int], int]) -> Mode:
    last = piece.offsets[-1]
    follows_views = all(whole_at.get(view, last) < last for view in piece.widths.items())
    return "views" if follows_views else piece.mode


def _winner[Choice](votes: Iterable[tuple[Choice, int]]) -> Choice:
    tally: Counter[Choice] = Counter()
    for choice, rows in votes:
        tally[choice] += rows
    return tally.most_common(1)[0][0]
