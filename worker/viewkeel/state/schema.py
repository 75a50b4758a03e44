"""Holds what is stored to the fields of the structs that it becomes.

Left to itself, msgspec skips a field that it does not know and gives a default to one that is
missing, so a renamed field would silently start again from nothing.
"""

from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from viewkeel.errors import StateError

_NESTED = (inspect.StructType, inspect.UnionType, inspect.ListType, inspect.DictType)


def conform(stored: Any, kind: Any) -> Any:
    """`stored`, of dicts and lists, as a value of type `kind`."""
    try:
        value = msgspec.convert(stored, kind)
    except msgspec.ValidationError as error:
        raise StateError(f"the stored state does not fit its schema: {error}") from error
    _require_fields(stored, _type_info(kind))
    return value


@cache
def _type_info(kind: Any) -> inspect.Type:
    return inspect.type_info(kind)


def _require_fields(stored: Any, kind: inspect.Type) -> None:
    match kind, stored:
        case inspect.UnionType(), _:
            for member in kind.types:
                _require_fields(stored, member)
        case inspect.StructType(), dict() if stored.get(kind.tag_field) == kind.tag:
            _require_struct(stored, kind)
        case inspect.ListType(), list() if _holds_structs(kind.item_type):
            for item in stored:
                _require_fields(item, kind.item_type)
        case inspect.DictType(), dict():
            for item in stored.values():
                _require_fields(item, kind.value_type)


def _holds_structs(kind: inspect.Type) -> bool:
    """A list of ids may have millions of entries, and none needs a look."""
    return any(isinstance(member, _NESTED) for member in getattr(kind, "types", [kind]))


def _require_struct(stored: dict[Any, Any], kind: inspect.StructType) -> None:
    fields = {field.encode_name: field.type for field in kind.fields}
    name = kind.cls.__name__
    if unknown := stored.keys() - fields.keys() - {kind.tag_field}:
        raise StateError(f"the stored {name} has the unknown field {min(unknown)!r}")
    if (missing := fields.keys() - stored.keys()) and not kind.cls.__struct_config__.omit_defaults:
        raise StateError(f"the stored {name} lacks the field {min(missing)!r}")
    for field in fields.keys() & stored.keys():
        _require_fields(stored[field], fields[field])
