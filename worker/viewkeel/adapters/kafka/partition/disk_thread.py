"""Work on a disk that may hang. A call to it cannot be interrupted, only left behind."""

import threading
import time
from collections import deque
from collections.abc import Callable

_PATIENCE_SECONDS = 3.0
# A disk that is slower than this is not worth waiting for.
_BYTES_A_SECOND = 20 * 2**20


class DiskThread:
    """Runs jobs in order, on a thread that lasts while there are any and holds up no exit."""

    def __init__(self) -> None:
        # The one that is running stays in here until it ends.
        self._jobs: deque[Callable[[], None]] = deque()
        self._changed = threading.Condition()
        self._overdue_at = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    @property
    def patience(self) -> float:
        """The seconds for which the present jobs are still waited for."""
        return max(0.0, self._overdue_at - time.monotonic())

    def submit(self, job: Callable[[], None], size: int = 0) -> None:
        """`size` is the bytes that it moves."""
        with self._changed:
            self._jobs.append(job)
            if len(self._jobs) == 1:
                self._overdue_at = time.monotonic() + _PATIENCE_SECONDS + size / _BYTES_A_SECOND
                self._start()

    def wait(self) -> bool:
        """Whether all is done. A disk that hangs costs one wait, however often this is called."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._jobs, self.patience)

    def _start(self) -> None:
        threading.Thread(target=self._run_first, name="disk", daemon=True).start()

    def _run_first(self) -> None:
        try:
            self._jobs[0]()
        finally:
            with self._changed:
                self._jobs.popleft()
                if self._jobs:
                    self._start()
                self._changed.notify_all()
