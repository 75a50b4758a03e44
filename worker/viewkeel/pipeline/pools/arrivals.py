"""When a partition's messages were read, so that a wait goes on while a stream is out of memory."""

from bisect import bisect_left
from collections import deque

from viewkeel.wire.rows import Rows

# Together, further back than a view waits.
_RESOLUTION_SECONDS = 0.25
_MOST_ENTRIES = 16_384


class Arrivals:
    """Rows from before the takeover date from it: what they wait for may be next in the input."""

    def __init__(self, now: float) -> None:
        self._began = now
        # The first offset of a delivery, and when it came.
        self._entries: deque[tuple[int, float]] = deque(maxlen=_MOST_ENTRIES)

    def note(self, offset: int, now: float) -> None:
        if not self._entries or now >= self._entries[-1][1] + _RESOLUTION_SECONDS:
            self._entries.append((offset, now))

    def of(self, rows: Rows) -> float:
        place = bisect_left(self._entries, (int(rows.offsets[-1]) + 1,))
        return self._entries[place - 1][1] if place else self._began
