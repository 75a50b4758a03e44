"""The process's memory: how much it may use, and giving back what it has freed."""

import ctypes
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUP, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By the controllers that a line of the membership names: cgroup v2, and v1.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
# A view is held twice while it is loaded or applied, and Python and the Kafka clients need some.
_BUDGET_SHARE = 4
_M_ARENA_MAX = -8
_RESIDENT = Path("/proc/self/statm")
# A busy partition frees and takes again about this much, which is not worth giving back.
_LEAST_GROWTH = 192 * 2**20
# What a refit or a takeover has freed is not held for longer than this.
_TRIM_SECONDS = 5.0


def default_budget_mb() -> int:
    return memory_limit() // _BUDGET_SHARE // 2**20


def memory_limit(cgroup: Path = _CGROUP, membership: Path = _MEMBERSHIP) -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _limit_files(cgroup, membership):
        # A group may have no such file, or the limit "max".
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limits)


def _limit_files(cgroup: Path, membership: Path) -> Iterator[Path]:
    """Of the process's own group and of those above it, any of which may set a limit."""
    lines = membership.read_text().splitlines() if membership.exists() else []
    for _, controller, group in (line.split(":", 2) for line in lines):
        if name := _LIMIT_FILES.get(controller):
            own = Path(group.lstrip("/"))
            yield from (cgroup / controller / folder / name for folder in (own, *own.parents))


def share_one_heap() -> None:
    """Before any thread starts. glibc would keep what each has freed in a heap of its own.

    Every takeover brings new threads, so those heaps would grow one after the other.
    """
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt and "MALLOC_ARENA_MAX" not in os.environ:
        mallopt(_M_ARENA_MAX, 1)


class Trimmer:
    """glibc keeps freed memory that lies between blocks in use, until it is asked for it."""

    def __init__(self, budget: int) -> None:
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        self._growth = max(budget // 4, _LEAST_GROWTH)
        self._due_size, self._due_time = budget + self._growth, time.monotonic() + _TRIM_SECONDS

    def trim_if_due(self) -> None:
        if self._trim and (time.monotonic() > self._due_time or _resident_bytes() > self._due_size):
            self._trim(0)
            self._due_size = _resident_bytes() + self._growth
            self._due_time = time.monotonic() + _TRIM_SECONDS


def _resident_bytes() -> int:
    return int(_RESIDENT.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
