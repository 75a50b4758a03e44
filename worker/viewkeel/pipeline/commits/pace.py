"""How much one commit may carry. A broker's quota can make a large one outlast its transaction."""

_FIRST_BYTES, _FEWEST_BYTES, _MOST_BYTES = 4 * 2**20, 32 * 2**10, 64 * 2**20
_QUICK_SECONDS, _SLOW_SECONDS = 1.0, 4.0
# The client's default, and the most that a default broker allows.
_FIRST_TIMEOUT, _LONGEST_TIMEOUT = 60.0, 900.0


class Pace:
    """It outlives a takeover, so that a commit which failed is not tried again just as it was."""

    def __init__(self) -> None:
        self.commit_bytes = _FIRST_BYTES
        # Seconds for a transaction. One model's change cannot be cut, and may need longer.
        self.timeout = _FIRST_TIMEOUT
        self._has_timed_out = False

    def committed(self, size: int, seconds: float) -> None:
        if seconds > _SLOW_SECONDS:
            self._scale(_SLOW_SECONDS / seconds / 2)
        elif seconds < _QUICK_SECONDS and 2 * size >= self.commit_bytes:
            self._scale(2)

    def failed(self, seconds: float) -> None:
        if seconds > _QUICK_SECONDS:
            self._scale(1 / 8)
        if seconds > self.timeout / 2:
            # The first time is more likely an outage.
            self.timeout = min(self.timeout * (2 if self._has_timed_out else 1), _LONGEST_TIMEOUT)
            self._has_timed_out = True

    def _scale(self, factor: float) -> None:
        self.commit_bytes = min(max(int(self.commit_bytes * factor), _FEWEST_BYTES), _MOST_BYTES)
