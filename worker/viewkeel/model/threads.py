"""Limits on BLAS's threads that last for one block of code, and never raise their number."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

# The setting belongs to the process, so the lowest limit that any thread holds is in force, and
# the last one to leave brings back what the first one found.
_lock = threading.Lock()
_limits: list[int] = []
_found: dict[LibController, int] = {}


@contextmanager
def blas_threads_at_most(count: int) -> Iterator[None]:
    with _lock:
        if not _limits:
            _found.update({pool: pool.num_threads or count for pool in _pools()})
        _limits.append(count)
        _enforce()
    try:
        yield
    finally:
        with _lock:
            _limits.remove(count)
            _enforce()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Solving is thousands of small BLAS calls. Threads gain nothing there, and on a machine with
    any other load they wait for each other at every call, which makes a solve ten times slower."""
    with blas_threads_at_most(1):
        yield


@cache
def _pools() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _enforce() -> None:
    for pool, threads in _found.items():
        if (wanted := min([threads, *_limits])) != pool.num_threads:
            pool.set_num_threads(wanted)
