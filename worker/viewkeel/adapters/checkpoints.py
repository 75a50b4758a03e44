"""Checkpoint files: atomic, checksummed and versioned, one a stream.

A file is the magic bytes, the format version, the index's length and checksum, the index
(MessagePack), and then the chunks that the index lists.
"""

import hashlib
import os
import re
import struct
import time
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import msgspec
from xxhash import xxh3_128_digest

from viewkeel.errors import StateError
from viewkeel.state.migrations import FORMAT_VERSION, open_stored, require_known_format
from viewkeel.state.snapshot import Manifest, Snapshot

SUFFIX = ".ckpt"
_UNFINISHED_SUFFIX = ".ckpt-unfinished"
_ABANDONED_AFTER_SECONDS = 600
_MAGIC = b"viewkeel"
_PREAMBLE = struct.Struct("<8sIQ16s")


class Checkpoint(NamedTuple):
    snapshot: Snapshot
    # Whatever the writer must save in the same atomic step, such as a replay's position.
    note: bytes


class _Index(msgspec.Struct, forbid_unknown_fields=True):
    manifest: Any
    sizes: list[int]
    note: bytes


def checkpoint_path(folder: Path, stream: str) -> Path:
    """A safe and distinct file name for any stream name."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", stream).strip("-")[:40] or "stream"
    return folder / f"{readable}-{hashlib.sha256(stream.encode()).hexdigest()[:24]}{SUFFIX}"


def list_checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{SUFFIX}"))


def write_checkpoint(path: Path, snapshot: Snapshot, note: bytes = b"") -> None:
    begin_checkpoint(path, snapshot, note)()


def begin_checkpoint(
    path: Path,
    snapshot: Snapshot,
    note: bytes = b"",
    when_written: Callable[[], None] = lambda: None,
) -> Callable[[], None]:
    """Write beside `path`. The result, which waits for the disk and needs no snapshot, finishes.

    If `when_written` raises, the file is discarded.
    """
    contents = [snapshot.chunks[digest] for digest in snapshot.manifest.digests]
    index = msgspec.msgpack.encode(_Index(snapshot.manifest, list(map(len, contents)), note))
    preamble = _PREAMBLE.pack(_MAGIC, FORMAT_VERSION, len(index), xxh3_128_digest(index))
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(uuid4().hex + _UNFINISHED_SUFFIX)
    try:
        with unfinished.open("wb") as file:
            file.writelines([preamble, index, *contents])
        when_written()
    except BaseException:
        unfinished.unlink(missing_ok=True)
        raise
    return partial(_put_in_place, unfinished, path)


def read_checkpoint(path: Path) -> Checkpoint:
    data = memoryview(path.read_bytes())
    if len(data) < _PREAMBLE.size or data[: len(_MAGIC)] != _MAGIC:
        raise StateError(f"{path} is not a viewkeel checkpoint")
    _, version, index_size, checksum = _PREAMBLE.unpack_from(data)
    require_known_format(version, str(path))
    chunks_start = _PREAMBLE.size + index_size
    encoded_index = data[_PREAMBLE.size : chunks_start]
    try:
        if xxh3_128_digest(encoded_index) != checksum:
            raise StateError("its index fails its checksum")
        index = msgspec.msgpack.decode(encoded_index, type=_Index)
        manifest = open_stored("manifest", index.manifest, version, Manifest)
        bounds = pairwise(accumulate(index.sizes, initial=chunks_start))
        snapshot = Snapshot.assemble(manifest, [data[start:end] for start, end in bounds])
    except (StateError, ValueError, RecursionError) as error:
        raise StateError(f"{path} is damaged: {error}") from error
    return Checkpoint(snapshot, index.note)


def remove_unfinished(folder: Path) -> None:
    """Delete what killed writers left. A recent file may be another worker's, still in use."""
    for path in folder.glob(f"*{_UNFINISHED_SUFFIX}"):
        if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
            path.unlink(missing_ok=True)


def _put_in_place(unfinished: Path, path: Path) -> None:
    try:
        _sync(unfinished, os.O_WRONLY)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    if os.name == "posix":
        _sync(path.parent, os.O_RDONLY)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
