"""The slices of one sending of a view.

A slice that is a copy of one already applied may be a stray, or a part of the view that has not
changed. So it only stands in: it counts once the sending has ended without anything newer.
"""

from itertools import pairwise

import msgspec
import numpy as np
from xxhash import xxh3_64

from viewkeel.errors import InputError
from viewkeel.model.types import ItemId, Matrix
from viewkeel.wire.rows import Rows, stack

_SMALL_SLICE_BYTES = 64 * 1024
# A sending has ended after a silence of this many times its longest pause, and of some seconds:
# few if its copies are where they were the last time, as those of an unchanged part would be.
_SILENCE_PER_PAUSE = 3
_SILENCE_IN_ORDER, _SILENCE_OUT_OF_ORDER = 2.0, 15.0


class Assembly:
    def __init__(self, first: Rows) -> None:
        (self.name,) = first.views
        self.width, self.total_rows = first.widths[self.name], first.total_rows or 0
        self.fresh: list[Rows] = []
        self.copies: list[Rows] = []
        self._ids: set[ItemId] = set()
        # The ids that only copies have.
        self._stand_ins: set[ItemId] = set()
        self._messages = 0
        self.is_in_order = True
        self.size = 0
        self.last_slice_at, self.last_offset = 0.0, -1
        # Pauses go by the producer's clock, since a backlog arrives all at once.
        self._last_produced, self._longest_pause = first.produced, 0.0
        # How many of the fresh slices have been in a snapshot, and so must keep their bytes.
        self._stored = 0

    @property
    def rows(self) -> int:
        return len(self._ids) + len(self._stand_ins)

    @property
    def is_whole(self) -> bool:
        is_unchanged = self.is_in_order and len(self._stand_ins) == self.total_rows
        return is_unchanged or len(self._ids) == self.total_rows

    @property
    def is_covered(self) -> bool:
        """Whole, if the copies are counted."""
        return self.rows == self.total_rows

    @property
    def closing_silence(self) -> float:
        least = _SILENCE_IN_ORDER if self.is_in_order else _SILENCE_OUT_OF_ORDER
        return max(least, _SILENCE_PER_PAUSE * self._longest_pause)

    def pause_before(self, rows: Rows) -> float:
        return rows.produced - self._last_produced

    def is_improved_by(self, rows: Rows) -> bool:
        return not self._ids.issuperset(rows.ids)

    def add(self, rows: Rows, now: float, old_place: int | None) -> None:
        """A copy has an `old_place`: its number among the slices that were applied."""
        new_ids = set(rows.ids) - self._ids
        if old_place is not None:
            self.is_in_order &= old_place == self._messages
            self._stand_ins |= new_ids
            self.copies.append(rows)
        elif (count := len(self._ids) + len(new_ids)) > self.total_rows:
            raise InputError(
                f"this slice brings view {self.name!r} to {count} ids, "
                f"past its {self.total_rows} rows",
                "shape",
                "set total_rows to the number of distinct ids in the view",
            )
        else:
            self._ids |= new_ids
            self._stand_ins -= new_ids
            self.fresh.append(rows)
        self._longest_pause = max(self._longest_pause, self.pause_before(rows))
        self._last_produced, self.last_slice_at = rows.produced, now
        self.last_offset = max(self.last_offset, int(rows.offsets[-1]))
        self._messages += len(_message_bounds(rows)) - 1
        self.size += rows.size

    def drop_outdone_copies(self) -> list[Rows]:
        """If the fresh slices are the whole view, the copies were strays."""
        strays = self.copies if len(self._ids) == self.total_rows else []
        if strays:
            self.copies, self._stand_ins = [], set()
        return strays

    def slices(self) -> list[Rows]:
        """The copies first, since an id's latest row wins."""
        return self.copies + self.fresh

    def for_storing(self) -> list[Rows]:
        recent = self.fresh[self._stored :]
        if recent and sum(piece.size for piece in recent) < _SMALL_SLICE_BYTES * len(recent):
            produced = recent[-1].produced
            self.fresh[self._stored :] = [msgspec.structs.replace(stack(recent), produced=produced)]
        self._stored = len(self.fresh)
        return self.slices()


def fingerprints(pieces: list[Rows]) -> np.ndarray:
    """One for each message that brought some of these rows, in order of arrival."""
    found: dict[int, int] = {}
    for piece in pieces:
        (matrix,) = piece.views.values()
        for start, end in pairwise(_message_bounds(piece)):
            digest = xxh3_64(msgspec.msgpack.encode(piece.ids[start:end]))
            for values in _arrays_of(matrix[start:end]):
                digest.update(values.data)
            found[int(piece.offsets[start])] = digest.intdigest()
    return np.array([found[offset] for offset in sorted(found)], np.uint64)


def _message_bounds(piece: Rows) -> list[int]:
    return [0, *(np.flatnonzero(np.diff(piece.offsets)) + 1).tolist(), len(piece)]


def _arrays_of(matrix: Matrix) -> list[np.ndarray]:
    """In types that do not depend on the slices that it was stored with."""
    if isinstance(matrix, np.ndarray):
        return [np.ascontiguousarray(matrix, np.float32)]
    return [matrix.data.astype("f4"), matrix.indices.astype("i4"), matrix.indptr.astype("i4")]
