"""Input messages as `tail --record` saves them: untouched, with the time each was produced."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from viewkeel.adapters.replay.frames import read_frames, write_frame

MAGIC = b"viewkeel recording 1\n"


class Recorded(msgspec.Struct, array_like=True):
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]] | None
    # Seconds since the epoch.
    time: float


def is_recording(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def record(path: Path, messages: Iterable[Recorded]) -> None:
    """Never overwrites. The file is whole after each message, however the writer is stopped."""
    with path.open("xb", buffering=0) as file:
        file.write(MAGIC)
        for message in messages:
            write_frame(file, message)


def read_recording(path: Path) -> Iterator[Recorded]:
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        yield from read_frames(file, Recorded)
