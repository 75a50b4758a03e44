"""How many bytes of input one fetch asks for.

The limit counts compressed bytes, and librdkafka unpacks a whole fetch before it looks at its
queue's limit. So fetches start small. As only one is in flight at a time, they grow if they keep
the worker waiting, as far as the input's compression allows.
"""

from typing import Any

import msgspec

# A buffer holds one of the smallest fetches even if it unpacks to this many times its size.
_FIRST_EXPANSION = 1024
_FEWEST_BYTES = 8 * 1024
_FETCHES_A_BUFFER = 4
# Each change costs a new connection, so there are few.
_GROWTH = 32
# A client's report lists every partition of the topic, so with many they come less often.
_REPORT_MS, _REPORT_MS_A_PARTITION = 250, 50


class _Report(msgspec.Struct):
    """Of librdkafka's statistics: a client's bytes so far, as received and as unpacked."""

    rx_bytes: int = 0
    rxmsg_bytes: int = 0


class FetchSize:
    """For one client, whose size is fixed. Once `wanted` differs, it is time for another."""

    def __init__(self, buffer_bytes: int, partitions: int, size: int = 0) -> None:
        self._buffer_bytes = buffer_bytes
        self._partitions = partitions
        self._smallest = max(buffer_bytes // _FIRST_EXPANSION, _FEWEST_BYTES)
        self.size = self.wanted = size or self._smallest
        self._last = _Report()
        # Since the last report.
        self._deliveries = self._starved = 0

    @property
    def config(self) -> dict[str, Any]:
        return {
            "queued.max.messages.kbytes": self._buffer_bytes // 1024,
            "max.partition.fetch.bytes": self.size,
            # librdkafka doubles that limit whenever a fetch holds only aborted messages.
            "fetch.max.bytes": self.size,
            # It may not be above that.
            "message.max.bytes": _FEWEST_BYTES,
            "statistics.interval.ms": max(_REPORT_MS, _REPORT_MS_A_PARTITION * self._partitions),
            "stats_cb": self.review,
        }

    def successor(self) -> FetchSize:
        return FetchSize(self._buffer_bytes, self._partitions, self.wanted)

    def delivered(self, *, is_starved: bool) -> None:
        """Starved: it emptied the buffer, though the broker had more."""
        self._deliveries += 1
        self._starved += is_starved

    def review(self, statistics: str) -> None:
        report, last = msgspec.json.decode(statistics, type=_Report), self._last
        received, unpacked = report.rx_bytes - last.rx_bytes, report.rxmsg_bytes - last.rxmsg_bytes
        # A report may fall between the arrival of a fetch and its unpacking.
        if not (received and unpacked):
            return
        fitting = int(self._buffer_bytes * min(1, received / unpacked)) // _FETCHES_A_BUFFER
        if self.size > 2 * fitting:
            self.wanted = max(fitting, self._smallest)
        elif 2 * self._starved > self._deliveries and fitting >= 2 * self.size:
            self.wanted = min(fitting, _GROWTH * self.size)
        self._last, self._deliveries, self._starved = report, 0, 0
