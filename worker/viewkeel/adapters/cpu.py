"""How many threads the linear algebra may use. BLAS cannot see a container's CPU limit."""

import os
from functools import cache
from pathlib import Path

_USERS_CHOICE = "OMP_NUM_THREADS"
_CGROUP = Path("/sys/fs/cgroup")
# The quota and its period, in cgroup v2 and in v1.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


@cache
def thread_limit(cgroup: Path = _CGROUP) -> int | None:
    """The whole cores of the container's quota, unless it has none or the user has chosen."""
    if os.environ.get(_USERS_CHOICE):
        return None
    for names in _QUOTA_FILES:
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except OSError, ValueError:
            continue  # The other version of cgroups, or the quota "max".
        if quota > 0:
            return max(1, quota // period)
    return None


def start_blas_with(threads: int | None) -> None:
    """For a program that owns its process, before it imports numpy: no spare thread is started."""
    if threads:
        os.environ.setdefault(_USERS_CHOICE, str(threads))
