"""Sorts the records of one poll by stream, and decodes them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from msgspec.structs import replace

from viewkeel.errors import InputError
from viewkeel.wire.decoding import Refusal, decode, readable_ids, stream_name
from viewkeel.wire.formats import Format, Headers, format_of
from viewkeel.wire.rows import Rows

_HEADER_FRAMING_BYTES = 10


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers
    offset: int

    @property
    def size(self) -> int:
        headers = (len(name.encode()) + len(value or b"") for name, value in self.headers or ())
        return len(self.value or b"") + sum(size + _HEADER_FRAMING_BYTES for size in headers)


@dataclass(frozen=True)
class Delivery:
    """Records of one partition, by column, since there may be many thousands."""

    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers]
    offsets: Sequence[int]
    # When the first was produced, in seconds since the epoch.
    produced: float = 0.0
    # The same for any offset. It is asked only of slices of views, since it takes time.
    produced_at: Callable[[int], float] | None = None

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, which: slice) -> Delivery:
        columns = (self.keys[which], self.values[which], self.headers[which], self.offsets[which])
        return Delivery(*columns, self.produced, self.produced_at)

    def select(self, places: Sequence[int]) -> Delivery:
        columns: list[Any] = [self.keys, self.values, self.headers, self.offsets]
        keys, values, headers, offsets = ([column[at] for at in places] for column in columns)
        return Delivery(keys, values, headers, offsets, self.produced, self.produced_at)

    def places_by_stream(self) -> dict[str, Sequence[int]]:
        """A key that is not text gets a name that no stream has."""
        by_key = _places_by_key(self).items() if self else ()
        return {(key or b"").decode(errors="surrogateescape"): places for key, places in by_key}

    def record_at(self, offset: int) -> Record:
        at = bisect_left(self.offsets, offset)
        return Record(self.keys[at], self.values[at], self.headers[at], offset)


def decode_delivery(delivery: Delivery) -> Iterator[tuple[str, Rows | Refusal]]:
    """Rows and refusals, each with its stream's name, which is empty if it cannot be read."""
    for key, places in _places_by_key(delivery).items():
        try:
            stream = stream_name(key)
        except InputError as error:
            for at in places:
                ids = readable_ids(delivery.values[at])
                yield "", Refusal(delivery.offsets[at], error.detached(), ids)
            continue
        for form, run in _runs_by_format(delivery, places):
            values = [delivery.values[at] for at in run]
            offsets = [delivery.offsets[at] for at in run]
            for found in decode(values, form, offsets, delivery.produced):
                if isinstance(found, Rows) and found.total_rows and delivery.produced_at:
                    yield stream, replace(found, produced=delivery.produced_at(found.offsets[0]))
                else:
                    yield stream, found


def _places_by_key(delivery: Delivery) -> dict[bytes | None, Sequence[int]]:
    keys = delivery.keys
    if keys.count(keys[0]) == len(keys):
        return {keys[0]: range(len(keys))}
    places: dict[bytes | None, list[int]] = defaultdict(list)
    for at, key in enumerate(keys):
        places[key or None].append(at)
    return dict(places)


def _runs_by_format(
    delivery: Delivery, places: Sequence[int]
) -> list[tuple[Format, Sequence[int]]]:
    if not any(map(delivery.headers.__getitem__, places)):
        return [("msgpack", places)]
    runs = groupby(places, key=lambda at: format_of(delivery.headers[at]))
    return [(form, list(run)) for form, run in runs]
