"""Time and memory."""

import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

MB = 1e6
# BLAS and OpenMP threads spin for a while after their work, and would slow the next contestant.
SETTLING_SECONDS = 0.2


def stopwatch(work: Callable, *arguments) -> float:
    """The seconds that one call takes."""
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def side_by_side(contestants: Mapping[str, Callable], repeats: int) -> dict:
    """The median of what each returns, a number or an array. They take turns to share noise."""
    results = {name: [] for name in contestants}
    for _ in range(repeats):
        for name, measure in contestants.items():
            time.sleep(SETTLING_SECONDS)
            results[name].append(measure())
    return {name: np.median(values, axis=0) for name, values in results.items()}


def in_fresh_process(work: Callable, *arguments):
    """What a module-level function returns, in a process whose memory is all its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def resident_mb(*, peak: bool = False) -> float:
    """This process's memory, on Linux. `getrusage` would count its parent's peak too."""
    field = "VmHWM" if peak else "VmRSS"
    return (
        int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / MB
    )
