"""Structs that hold arrays, to and from bytes, without pickle.

A value packs into parts: a MessagePack document, then the raw bytes of each large array. Keeping
those apart means that no array is copied, and that an unchanged one gives unchanged bytes.
"""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import numpy as np
from scipy import sparse

from viewkeel.errors import StateError

Part = bytes | memoryview

_DENSE, _SPARSE = 1, 2
_NUMERIC_KINDS = "biuf"
# The dtype, shape and order of an array, then its bytes or the number of the part with them.
_Layout = tuple[str, list[int], Literal["C", "F"], bytes | int]


def pack(value: object, inline_bytes: int = 2048) -> list[Part]:
    """Arrays of up to `inline_bytes` stay in the document. The parts share the arrays' memory."""
    arrays: list[Part] = []

    def encode(item: object) -> bytes:
        return msgspec.msgpack.encode(item, enc_hook=extension)

    def extension(item: object) -> object:
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, sparse.csr_array):
            fields = (item.data, item.indices, item.indptr, item.shape)
            return msgspec.msgpack.Ext(_SPARSE, encode(fields))
        if not isinstance(item, np.ndarray) or item.dtype.kind not in _NUMERIC_KINDS:
            raise TypeError(f"cannot store {type(item).__name__} {getattr(item, 'dtype', '')}")
        # The order is kept because BLAS rounds differently in each.
        order: Literal["C", "F"] = "F" if item.flags.fnc else "C"
        content = item.ravel(order).view(np.uint8).data
        if apart := item.nbytes > inline_bytes:
            arrays.append(content)
        layout = (item.dtype.str, item.shape, order, len(arrays) if apart else content)
        return msgspec.msgpack.Ext(_DENSE, encode(layout))

    document = encode(value)
    return [document, *arrays]


def unpack(parts: Sequence[Part], kind: Any) -> Any:
    """The value of type `kind`, with arrays of its own."""

    def extension(code: int, data: memoryview) -> object:
        if code == _SPARSE:
            *fields, shape = msgspec.msgpack.decode(data, ext_hook=extension)
            return sparse.csr_array(tuple(fields), shape=tuple(shape))
        dtype, shape, order, content = msgspec.msgpack.decode(data, type=_Layout)
        flat = np.frombuffer(parts[content] if isinstance(content, int) else content, dtype)
        return flat.copy().reshape(shape, order=order)

    try:
        return msgspec.msgpack.decode(parts[0], type=kind, ext_hook=extension)
    except (ValueError, TypeError, IndexError, RecursionError) as error:
        raise StateError(f"the stored state cannot be read: {error}") from error
