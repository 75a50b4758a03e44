"""The resident memory of processes over time, and whether it is flat."""

import statistics
import time
from collections.abc import Mapping
from typing import NamedTuple

from deploy.processes import Process
from tests.support.background import Background

GROWTH_LIMIT = 0.10
SAMPLE_SECONDS = 0.5

# Seconds since the sampling began, and megabytes.
Sample = tuple[float, float]


class Trend(NamedTuple):
    early: float
    late: float

    @property
    def is_flat(self) -> bool:
        return self.late <= self.early * (1 + GROWTH_LIMIT)

    def __str__(self) -> str:
        change = self.late / self.early - 1
        return f"{self.early:.0f} MB after warm-up, {self.late:.0f} MB at the end ({change:+.1%})"


def trend(samples: list[Sample], warm_up: float) -> Trend | None:
    """The medians of the first and the last fifth after the warm-up.

    None unless the samples go on for as long again as the warm-up: less would show no leak.
    """
    if not samples or samples[-1][0] < 2 * warm_up:
        return None
    settled = [megabytes for seconds, megabytes in samples if seconds >= warm_up]
    fifth = max(1, len(settled) // 5)
    return Trend(statistics.median(settled[:fifth]), statistics.median(settled[-fifth:]))


class MemoryLog(Background):
    """`with MemoryLog(processes) as log:` samples each of them whenever it is running."""

    def __init__(self, processes: Mapping[str, Process]) -> None:
        super().__init__()
        self.samples: dict[str, list[Sample]] = {name: [] for name in processes}
        self._processes = processes

    def run(self) -> None:
        began = time.monotonic()
        while not self._ending.wait(SAMPLE_SECONDS):
            for name, process in self._processes.items():
                if process.running and (resident := process.resident_bytes()):
                    self.samples[name].append((time.monotonic() - began, resident / 2**20))
