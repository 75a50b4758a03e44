"""Collects the slices of a `views` stream until a view is whole."""

from collections import deque
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from viewkeel import limits
from viewkeel.config import Settings
from viewkeel.errors import InputError
from viewkeel.model.inputs import check_views
from viewkeel.model.types import ItemId
from viewkeel.wire.rows import Rows, stack

_SMALL_SLICE_BYTES = 64 * 1024


@dataclass
class _Assembly:
    slices: list[Rows] = field(default_factory=list)
    ids: set[ItemId] = field(default_factory=set)
    last_slice_at: float = 0.0
    # How many of the slices have been in a snapshot, and so must keep their bytes.
    stored: int = 0

    def for_storing(self) -> list[Rows]:
        fresh = self.slices[self.stored :]
        if fresh and sum(piece.size for piece in fresh) < _SMALL_SLICE_BYTES * len(fresh):
            self.slices[self.stored :] = [stack(fresh)]
        self.stored = len(self.slices)
        return self.slices


class ViewPool:
    # Slices wait for input, never for a timer, so none is a step that is yet to come.
    oldest_offset = np.inf

    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.view_timeout
        self._open: dict[str, _Assembly] = {}
        self._whole: deque[list[Rows]] = deque()
        self.size = 0

    def add(self, rows: Rows, now: float) -> None:
        (name,) = rows.views
        limits.require_at_most(limits.VIEWS, len({*self._open, name}), "unfinished views")
        assembly = self._open.get(name, _Assembly())
        first = assembly.slices[0] if assembly.slices else rows
        check_views(rows.views, first.widths)
        if rows.total_rows != first.total_rows:
            raise InputError(
                f"view {name!r} was announced with {first.total_rows} rows, "
                f"but this slice says {rows.total_rows}",
                "shape",
            )
        new_ids = set(rows.ids) - assembly.ids
        if (count := len(assembly.ids) + len(new_ids)) > (rows.total_rows or 0):
            raise InputError(
                f"this slice brings view {name!r} to {count} ids, past its {rows.total_rows} rows",
                "shape",
            )
        assembly.ids |= new_ids
        assembly.slices.append(rows)
        assembly.last_slice_at = now
        self.size += rows.size
        self._open[name] = assembly
        if count == rows.total_rows:
            self._whole.append(self._open.pop(name).slices)

    def take(self, now: float, patience: float, span: int | None) -> list[Rows]:
        """The slices of the next whole view, if any."""
        return self._release(self._whole.popleft()) if self._whole else []

    def expire(self, now: float, patience: float) -> list[tuple[list[Rows], InputError]]:
        """Give up the views that have had no slice for too long."""
        expired = []
        for name, assembly in list(self._open.items()):
            if now - assembly.last_slice_at >= patience * self._timeout:
                del self._open[name]
                have, total = len(assembly.ids), assembly.slices[0].total_rows
                error = InputError(
                    f"view {name!r} expired with {have} of its {total} rows", "expired"
                )
                expired.append((self._release(assembly.slices), error))
        return expired

    def waiting(self) -> list[Rows]:
        unfinished = chain.from_iterable(view.for_storing() for view in self._open.values())
        # In order of arrival, so that what was stored before keeps its place, and its chunks.
        return [*chain(*self._whole), *sorted(unfinished, key=lambda piece: piece.offsets[0])]

    def _release(self, slices: list[Rows]) -> list[Rows]:
        self.size -= sum(piece.size for piece in slices)
        if not self._open and not self._whole:
            self.size = 0  # Stacking sparse with dense slices changes their size.
        return slices


def last_of_each_id(view: Rows) -> Rows:
    """A repeated id counts once, with its latest row."""
    if len(view) == view.total_rows:
        return view
    latest = {item: row for row, item in enumerate(view.ids)}
    return view.select(np.array(list(latest.values())))
