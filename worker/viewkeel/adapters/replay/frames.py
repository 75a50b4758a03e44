"""Append-only files of MessagePack values, each behind its length and checksum."""

import os
import struct
from collections.abc import Iterator
from typing import IO, Any

import msgspec
from xxhash import xxh3_64_intdigest

from viewkeel.errors import StateError

_HEADER = struct.Struct("<QQ")


def write_frame(file: IO[bytes], value: object) -> None:
    data = msgspec.msgpack.encode(value)
    file.write(_HEADER.pack(len(data), xxh3_64_intdigest(data)) + data)


def read_frames(file: IO[bytes], kind: Any) -> Iterator[Any]:
    """Ends before a last frame that is cut short, as a killed writer leaves it."""
    decoder, end = msgspec.msgpack.Decoder(kind), os.fstat(file.fileno()).st_size
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        size, checksum = _HEADER.unpack(header)
        if size > end - file.tell():
            return
        data = file.read(size)
        try:
            if xxh3_64_intdigest(data) != checksum:
                raise ValueError("a record fails its checksum")
            yield decoder.decode(data)
        except (ValueError, RecursionError) as error:
            raise StateError(f"{file.name} is damaged: {error}") from error
