"""The messages that producers send. Their types carry the limits, so decoding enforces them."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from viewkeel import limits

DataType = Literal[
    "float32",
    "float64",
    "float16",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "bool",
]
Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_LENGTH)]
Ids = Annotated[
    list[int | Annotated[str, Meta(max_length=limits.ID_LENGTH)]],
    Meta(min_length=1, max_length=limits.MESSAGE_ROWS),
]
RowList = Annotated[
    list[Annotated[list[float | None], Meta(max_length=limits.DENSE_COLUMNS)]],
    Meta(max_length=limits.MESSAGE_ROWS),
]


class BinaryArray(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A matrix as little-endian bytes (base64 in JSON), row by row.

    With `indices` and `indptr` (both int32) it is sparse, in CSR form.
    """

    dtype: DataType
    shape: tuple[
        Annotated[int, Meta(ge=0, le=limits.MESSAGE_ROWS)],
        Annotated[int, Meta(ge=1, le=limits.SPARSE_COLUMNS)],
    ]
    data: memoryview
    indices: bytes | None = None
    indptr: bytes | None = None


Array = BinaryArray | RowList


class _Input(
    msgspec.Struct, tag_field="type", forbid_unknown_fields=True, omit_defaults=True, gc=False
):
    ids: Ids


class BatchMessage(_Input, tag="batch"):
    """New items, seen through one or more views. A view that is null counts as absent.

    `learn: false` labels them without changing the model. `by_view: true` adds what each view
    alone would have answered.
    """

    views: Annotated[dict[Name, Array | None], Meta(min_length=1, max_length=limits.VIEWS)]
    learn: bool = True
    by_view: bool = False


class ViewMessage(_Input, tag="view"):
    """A slice of one view. The view is applied once `total_rows` distinct ids have come."""

    name: Name
    total_rows: Annotated[int, Meta(ge=1, le=limits.VIEW_ROWS)]
    data: Array


InputMessage = BatchMessage | ViewMessage
