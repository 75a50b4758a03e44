"""Big arrays into input messages that each fit a default broker."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

import msgspec
import numpy as np

from viewkeel import limits
from viewkeel.errors import InputError
from viewkeel.model.inputs import as_ids, as_matrix, check_views
from viewkeel.model.types import ItemId, Matrix
from viewkeel.wire.arrays import to_array
from viewkeel.wire.formats import MESSAGE_BUDGET, encode
from viewkeel.wire.inputs import BatchMessage, InputMessage, ViewMessage


def batch_messages(
    views: Mapping[str, object], ids: Sequence[ItemId], *, learn: bool = True, by_view: bool = False
) -> Iterator[bytes]:
    """Encoded `batch` messages. Bad input raises before the first one."""
    matrices = {name: as_matrix(name, data) for name, data in views.items()}
    items = as_ids(ids, check_views(matrices, {}))

    def message(rows: slice) -> InputMessage:
        arrays = {name: to_array(matrix[rows]) for name, matrix in matrices.items()}
        return BatchMessage(items[rows], {**arrays}, learn, by_view)

    return _cut(message, items, list(matrices.values()))


def view_messages(
    name: str, data: object, ids: Sequence[ItemId], total_rows: int | None = None
) -> Iterator[bytes]:
    """Encoded slices of a view of `total_rows` rows, by default just these."""
    matrix = as_matrix(name, data)
    items = as_ids(ids, matrix.shape[0])
    total = total_rows or len(set(items))
    limits.require_at_most(limits.VIEW_ROWS, total, "rows in a view")

    def message(rows: slice) -> InputMessage:
        return ViewMessage(items[rows], name, total, to_array(matrix[rows]))

    return _cut(message, items, [matrix])


def _cut(
    message: Callable[[slice], InputMessage], ids: list[ItemId], matrices: list[Matrix]
) -> Iterator[bytes]:
    sizes = np.array([len(msgspec.msgpack.encode(item)) for item in ids], np.int64)
    for matrix in matrices:
        if isinstance(matrix, np.ndarray):
            sizes += matrix.itemsize * matrix.shape[1]
        else:
            sizes += 4 + (4 + matrix.data.itemsize) * np.diff(matrix.indptr)
    if sizes.max(initial=0) > MESSAGE_BUDGET:
        raise InputError(
            f"the row with id {ids[sizes.argmax()]!r} takes {sizes.max():,} bytes, and a message "
            f"holds {MESSAGE_BUDGET:,}; send its views in separate messages",
            "limit",
        )
    ends = np.concatenate([[0], sizes.cumsum()])
    bounds = [0]
    while (start := bounds[-1]) < len(ids):
        bounds.append(int(ends.searchsorted(ends[start] + MESSAGE_BUDGET, "right")) - 1)
    return (encode(message(slice(start, end))) for start, end in pairwise(bounds))
