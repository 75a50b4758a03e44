"""Structs that hold arrays, to and from bytes, without pickle.

A value packs into parts: a MessagePack document, then the raw bytes of each large array. Keeping
those apart means that no array is copied, and that an unchanged one gives unchanged bytes.

The hooks are not closures: one that calls itself is a cycle, and would hold the arrays.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import msgspec
import numpy as np
from scipy import sparse

from viewkeel.errors import StateError

Part = bytes | bytearray | memoryview

_DENSE, _SPARSE = 1, 2
_NUMERIC_KINDS = "biuf"
# The dtype, shape and order of an array, then its bytes or the number of the part with them.
_Layout = tuple[str, list[int], Literal["C", "F"], bytes | int]


def pack(value: object, inline_bytes: int = 2048) -> list[Part]:
    """Arrays of up to `inline_bytes` stay in the document. The parts share the arrays' memory."""
    arrays: list[Part] = []
    document = _encode(value, arrays, inline_bytes)
    return [document, *arrays]


def unpack(parts: Sequence[Part]) -> Any:
    """The value, with dicts for structs. Its arrays take over a `bytearray`, and copy the rest."""
    try:
        return _decode(parts[0], parts)
    except (ValueError, TypeError, IndexError, RecursionError) as error:
        raise StateError(f"the stored state cannot be read: {error}") from error


def _encode(value: object, arrays: list[Part], inline_bytes: int) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=partial(_to_extension, arrays, inline_bytes))


def _to_extension(arrays: list[Part], inline_bytes: int, item: object) -> object:
    if isinstance(item, np.generic):
        return item.item()
    if isinstance(item, sparse.csr_array):
        fields = (item.data, item.indices, item.indptr, item.shape)
        return msgspec.msgpack.Ext(_SPARSE, _encode(fields, arrays, inline_bytes))
    if not isinstance(item, np.ndarray) or item.dtype.kind not in _NUMERIC_KINDS:
        raise TypeError(f"cannot store {type(item).__name__} {getattr(item, 'dtype', '')}")
    # The order is kept because BLAS rounds differently in each.
    order: Literal["C", "F"] = "F" if item.flags.fnc else "C"
    content = item.ravel(order).view(np.uint8).data
    if apart := item.nbytes > inline_bytes:
        arrays.append(content)
    layout = (item.dtype.str, item.shape, order, len(arrays) if apart else content)
    return msgspec.msgpack.Ext(_DENSE, msgspec.msgpack.encode(layout))


def _decode(document: Part, parts: Sequence[Part]) -> Any:
    return msgspec.msgpack.decode(document, ext_hook=partial(_from_extension, parts))


def _from_extension(parts: Sequence[Part], code: int, data: memoryview) -> object:
    if code == _SPARSE:
        *fields, shape = _decode(data, parts)
        return sparse.csr_array(tuple(fields), shape=tuple(shape))
    dtype, shape, order, content = msgspec.msgpack.decode(data, type=_Layout)
    source = parts[content] if isinstance(content, int) else content
    flat = np.frombuffer(source, dtype)
    return (flat if isinstance(source, bytearray) else flat.copy()).reshape(shape, order=order)
