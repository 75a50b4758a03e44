"""Joins, by id, the views of an item that come in separate messages."""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Set
from dataclasses import dataclass
from itertools import chain, islice, takewhile

import numpy as np

from viewkeel.model.types import ItemId, Matrix
from viewkeel.wire.rows import Rows, ViewForm, stack_view


@dataclass(slots=True)
class _Item:
    id: ItemId
    since: float
    views: frozenset[str]
    # The blocks that brought its views, its row in each, and the bytes of that row.
    sources: list[tuple[Rows, int, int]]


class Joiner:
    def __init__(self) -> None:
        self._open: OrderedDict[ItemId, _Item] = OrderedDict()
        self._closed: list[_Item] = []
        self.size = 0
        # How many rows have a view of each form.
        self.forms: Counter[ViewForm] = Counter()

    def add(self, rows: Rows, expected: Set[str], now: float) -> None:
        views, row_size = frozenset(rows.views), rows.size // len(rows)
        self.size += row_size * len(rows)
        self.forms += Counter(dict.fromkeys(rows.forms, len(rows)))
        for row, item_id in enumerate(rows.ids):
            item = self._open.get(item_id)
            if item and item.views.isdisjoint(views):
                item.views |= views
                item.sources.append((rows, row, row_size))
                if item.views >= expected:
                    self._closed.append(self._open.pop(item_id))
                continue
            # The same view of the same id again is another item, so the first waits no longer.
            if item:
                self._closed.append(self._open.pop(item_id))
            self._open[item_id] = _Item(item_id, now, views, [(rows, row, row_size)])

    def release(self, since: float, most: int) -> Rows | None:
        """Up to `most` items: the whole ones, then those that have waited from `since` on."""
        items, self._closed = self._closed[:most], self._closed[most:]
        overdue = takewhile(lambda item: item.since <= since, self._open.values())
        items += [self._open.pop(item.id) for item in list(islice(overdue, most - len(items)))]
        if not items:
            return None
        self.size -= sum(size for item in items for _, _, size in item.sources)
        pieces = _pieces(items)
        for piece, _ in pieces:
            self.forms -= Counter(dict.fromkeys(piece.forms, len(piece)))
        return _joined(items, pieces)

    def waiting(self) -> list[Rows]:
        """What is held, unjoined. Adding it to a new joiner continues the wait."""
        pieces = [piece for piece, _ in _pieces(chain(self._closed, self._open.values()))]
        return sorted(pieces, key=lambda piece: piece.offsets[0])

    @property
    def oldest_offset(self) -> float:
        oldest = chain(self._closed, islice(self._open.values(), 1))
        return min(map(_first_offset, oldest), default=np.inf)


def _first_offset(item: _Item) -> int:
    block, row, _ = item.sources[0]
    return int(block.offsets[row])


def _pieces(items: Iterable[_Item]) -> list[tuple[Rows, np.ndarray]]:
    """The items' rows from each source block, and the place among `items` of each row."""
    blocks: dict[int, tuple[Rows, list[int], list[int]]] = {}
    for place, item in enumerate(items):
        for block, row, _ in item.sources:
            _, rows, places = blocks.setdefault(id(block), (block, [], []))
            rows.append(row)
            places.append(place)
    return [
        (block.select(np.array(rows)), np.array(places)) for block, rows, places in blocks.values()
    ]


def _joined(items: list[_Item], pieces: list[tuple[Rows, np.ndarray]]) -> Rows:
    views: dict[str, Matrix] = {}
    for name in dict.fromkeys(name for piece, _ in pieces for name in piece.views):
        having = [(piece.views[name], places) for piece, places in pieces if name in piece.views]
        places = np.concatenate([places for _, places in having])
        # Items that lack the view all take the one missing row at the end.
        source_rows = np.full(len(items), len(places))
        source_rows[places] = np.arange(len(places))
        views[name] = stack_view(name, [*(matrix for matrix, _ in having), 1])[source_rows]
    return Rows(
        ids=[item.id for item in items],
        views=views,
        offsets=np.array(list(map(_first_offset, items)), np.int64),
        produced=min(piece.produced for piece, _ in pieces),
        by_view=any(piece.by_view for piece, _ in pieces),
    )
