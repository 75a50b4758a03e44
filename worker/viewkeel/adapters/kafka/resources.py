"""What a worker's Kafka clients need of the machine. Any worker may inherit every partition."""

import resource

from viewkeel.errors import SettingsError

_CLIENTS_A_PARTITION = 2
# The group's member, the admin clients, the claims' and the pooled readers.
_SHARED_CLIENTS = 14
# The interpreter's own, checkpoints, metrics requests, and clients that are still connecting.
_OTHER_FILES = 100
_FEWEST_BUFFER_BYTES, _MOST_BUFFER_BYTES = 2**20, 32 * 2**20
_SMALLEST_BUFFER_POOL = 128 * 2**20


def require_open_files(partitions: int, brokers: int) -> None:
    """Raise the limit on open files as far as is allowed, and refuse to start if that is short."""
    # A client has a pipe and a socket for each broker and for its coordinator, and one more pipe.
    a_client = 3 * (brokers + 1) + 2
    needed = (_CLIENTS_A_PARTITION * partitions + _SHARED_CLIENTS) * a_client + _OTHER_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY and hard < needed:
        raise SettingsError(
            f"{partitions} partitions on {brokers} broker(s) need {needed} open files, but the "
            f"limit is {hard}; raise it with `ulimit -n {needed}` or the container's nofile limit"
        )
    # With room for brokers that are added later.
    wanted = 2 * needed if hard == resource.RLIM_INFINITY else hard
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def buffer_bytes(budget: int, partitions: int) -> int:
    """For each partition's prefetched input, and as much again for its unsent output."""
    share = max(budget // 4, _SMALLEST_BUFFER_POOL) // partitions
    return min(max(share, _FEWEST_BUFFER_BYTES), _MOST_BUFFER_BYTES)
