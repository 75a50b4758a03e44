"""A thread that lasts as long as a `with` block."""

import threading
from typing import Self


class Background(threading.Thread):
    """A subclass's `run` must return once `_ending` is set."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._ending = threading.Event()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self.join()
