"""Finds the message that crashes the worker every time, so that it can be set aside.

A crash leaves no word of its cause, so the loop commits what it is about to do before doing it.
Normally it does so once, after a takeover. After repeated crashes it does so before every piece
of work, and each further crash narrows the pieces, down to one message.
"""

from collections.abc import Callable

import msgspec

CRASHES_BEFORE_CARE = 2
CRASHES_TO_CONVICT = 2
_WIDEST_SPAN = 1024
_NARROWING = 32
# Further than the loop reads between two commits.
_SEARCH_DISTANCE = 200_000


class Suspicion(msgspec.Struct, frozen=True, omit_defaults=True):
    # Takeovers in a row that began work and did not get past the trouble.
    crashes: int = 0
    # The first and last offsets of the work under way, and how often just that has been begun.
    work: tuple[int, int] | None = None
    attempts: int = 0


class CrashGuard:
    def __init__(self, inherited: Suspicion, position: int) -> None:
        self._inherited = inherited
        self.suspicion = inherited
        self._has_begun = False
        # How many messages a piece of work may cover; None when no care is needed.
        self.span: int | None = None
        # The trouble is over once all messages up to this one are dealt with.
        self._watch_until = position - 1
        if inherited.work:
            first, self._watch_until = inherited.work
            self.span = max(1, (self._watch_until - first + 1) // _NARROWING)
        elif inherited.crashes >= CRASHES_BEFORE_CARE:
            self.span, self._watch_until = _WIDEST_SPAN, position + _SEARCH_DISTANCE

    @classmethod
    def off(cls) -> "CrashGuard":
        """For input that someone is watching, such as a replay."""
        guard = cls(Suspicion(), 0)
        guard._has_begun = True
        return guard

    def convicts(self, first: int, last: int) -> bool:
        """Whether this work has crashed the worker too often. If so, the search is over."""
        blamed = first == last and self._inherited.work == (first, last)
        if is_convicted := blamed and self._inherited.attempts >= CRASHES_TO_CONVICT:
            self.acquit()
        return is_convicted

    def begin(self, first: int, last: int) -> bool:
        """Note the work on these offsets. True if `suspicion` must be committed before it."""
        must_commit = self.span is not None or not self._has_begun
        self._has_begun = True
        if must_commit:
            work = (first, last) if self.span else None
            attempts = 1 + self._inherited.attempts * (work == self._inherited.work) if work else 0
            self.suspicion = Suspicion(self._inherited.crashes + 1, work, attempts)
        return must_commit

    def end(self) -> None:
        """The work that was begun has come to no harm."""
        if self.suspicion.work:
            self.suspicion = Suspicion(self.suspicion.crashes)

    def review(self, position: int, caught_up: bool, oldest_waiting: Callable[[], float]) -> None:
        """Drop the suspicion if the trouble is behind."""
        if caught_up:
            self._watch_until = min(self._watch_until, position - 1)
        is_watching = self._has_begun and self.suspicion.crashes
        if is_watching and min(position, oldest_waiting()) > self._watch_until:
            self.acquit()

    def acquit(self) -> None:
        self._inherited = self.suspicion = Suspicion()
        self._has_begun = True
        self.span = None
