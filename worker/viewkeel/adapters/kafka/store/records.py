"""The records of the commits topic, which are the authority on what has been done."""

from typing import TypeVar

import msgspec

from viewkeel.errors import StateError
from viewkeel.pipeline.crash_guard import Suspicion
from viewkeel.state.snapshot import FORMAT_VERSION, Manifest, require_known_format

PROGRESS_KEY = b"progress"
STREAM_KEY_PREFIX = b"stream/"


class _Versioned(msgspec.Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION


class Progress(_Versioned, frozen=True):
    """How far an input partition has been dealt with."""

    input_topic_id: str
    position: int
    suspicion: Suspicion


class StreamRecord(_Versioned, frozen=True):
    manifest: Manifest
    # Where each of `manifest.digests` is in the state topic. Compaction keeps offsets.
    offsets: list[int]

    @property
    def chunk_offsets(self) -> dict[bytes, int]:
        return dict(zip(self.manifest.digests, self.offsets, strict=True))


_Record = TypeVar("_Record", Progress, StreamRecord)


def decode_record(value: bytes, kind: type[_Record], source: str) -> _Record:
    try:
        require_known_format(msgspec.msgpack.decode(value, type=_Versioned).version, source)
        return msgspec.msgpack.decode(value, type=kind)
    except (ValueError, RecursionError) as error:
        raise StateError(f"{source} holds a record that cannot be read: {error}") from error


def stream_key(stream: str) -> bytes:
    return STREAM_KEY_PREFIX + stream.encode()


def chunk_key(stream: str, digest: bytes) -> bytes:
    return f"{stream}/{digest.hex()}".encode()
