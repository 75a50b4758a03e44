"""Every value that a model or a block of rows holds, by path, and whatever its encoding."""

import hashlib

import msgspec
import numpy as np
from scipy import sparse

LONGEST_LISTED = 8


def values_of(value, path=""):
    """Plain values that JSON can hold. Arrays and long lists are given by their digests."""
    if isinstance(value, msgspec.Struct):
        members = {f".{name}": getattr(value, name) for name in value.__struct_fields__}
    elif isinstance(value, dict):
        # The order of a model's views is the order of its arrays' columns.
        members = {"[]": list(value)} | {f"[{key}]": item for key, item in value.items()}
    elif isinstance(value, list) and not all(isinstance(item, str | int) for item in value):
        members = {"[]": len(value)} | {f"[{at}]": item for at, item in enumerate(value)}
    else:
        return {path: plain(value)}
    found = {}
    for step, member in members.items():
        found |= values_of(member, path + step)
    return found


def plain(value):
    if sparse.issparse(value):
        return f"sparse {plain(value.toarray())}"
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {list(value.shape)} {_digest(value.tobytes())}"
    if isinstance(value, list) and len(value) > LONGEST_LISTED:
        return f"list [{len(value)}] {_digest(repr(value).encode())}"
    return value.item() if isinstance(value, np.generic) else value


def idle_fields(kinds, samples):
    """The fields of the structs in `kinds` that no sample has, or has only at their defaults."""
    in_use = {field for sample in samples for field in _fields_in_use(sample)}
    declared = {field for kind in kinds for field in _fields(msgspec.inspect.type_info(kind))}
    return sorted(f"{kind.__module__}.{kind.__name__}.{name}" for kind, name in declared - in_use)


def _fields(info):
    if isinstance(info, msgspec.inspect.StructType):
        for field in info.fields:
            yield info.cls, field.name
            yield from _fields(field.type)
    inner = [getattr(info, name, None) for name in ("item_type", "value_type")]
    for member in filter(None, [*inner, *getattr(info, "types", ())]):
        yield from _fields(member)


def _fields_in_use(value):
    if isinstance(value, msgspec.Struct):
        for field in msgspec.structs.fields(value):
            member, make = getattr(value, field.name), field.default_factory
            default = field.default if make is msgspec.NODEFAULT else make()
            if values_of(member) != values_of(default):
                yield type(value), field.name
            yield from _fields_in_use(member)
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _fields_in_use(member)


def _digest(content):
    return hashlib.sha256(content).hexdigest()[:16]
