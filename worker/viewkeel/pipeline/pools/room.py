"""Which of a stream's unfinished views is refused, when they do not all fit.

Refusing just the slice that does not fit would leave all of them short, so one view goes whole.
"""

from collections.abc import Collection
from dataclasses import dataclass

from viewkeel.errors import InputError
from viewkeel.pipeline.pools.assembly import Assembly
from viewkeel.wire.rows import Rows

MORE_ROOM = "raise the worker's memory, or memory_mb and max_waiting_mb; or send it in parts"
_IN_TURN = (
    "send the whole view again, and a stream's large views one after another; "
    "or raise the worker's memory, or memory_mb and max_waiting_mb"
)


@dataclass
class Loser:
    """A view that was refused. Its other slices are too, or they would enter its next sending."""

    error: InputError
    rows_to_come: int
    last_produced: float
    closing_silence: float

    def claims(self, rows: Rows) -> bool:
        """Whether these rows are more of it."""
        if len(rows) > self.rows_to_come:
            return False
        if rows.produced - self.last_produced >= self.closing_silence:
            return False
        self.rows_to_come -= len(rows)
        self.last_produced = rows.produced
        return True


def choose_loser(views: Collection[Assembly], most: int, latest: Rows) -> tuple[Assembly, Loser]:
    """One that can never fit; else one that was abandoned; else the one that is least far along."""

    def standing(view: Assembly) -> tuple[bool, bool, float]:
        return view.needed_size <= most, not view.is_abandoned(latest), view.rows / view.total_rows

    # Of equals, the one that began last.
    view = min(reversed(list(views)), key=standing)
    is_alone = view.needed_size > most
    size = view.needed_size if is_alone else sum(other.needed_size for other in views)
    where = f"view {view.name!r}" + ("" if is_alone else " and other unfinished views")
    message = f"{size:,} bytes waiting in {where} is over the limit of {most:,}"
    error = InputError(message, "limit", MORE_ROOM if is_alone else _IN_TURN)
    return view, Loser(error, view.total_rows - view.rows, view.last_produced, view.closing_silence)
