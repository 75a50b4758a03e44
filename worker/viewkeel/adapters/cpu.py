"""Keeps the linear algebra's threads within a container's CPU limit, which BLAS cannot see."""

import math
import os
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
# The quota and its period, in cgroup v2 and in v1.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def respect_cpu_limit(cgroup: Path = _CGROUP) -> None:
    """Call this before numpy is imported."""
    for names in _QUOTA_FILES:
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except (OSError, ValueError):
            continue  # The other version of cgroups, or the quota "max".
        if quota > 0:
            os.environ.setdefault("OMP_NUM_THREADS", str(max(1, math.floor(quota / period))))
