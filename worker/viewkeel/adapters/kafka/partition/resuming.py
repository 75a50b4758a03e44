"""Where a partition goes on after a takeover, and whether its input still allows that."""

from typing import NamedTuple

from viewkeel.adapters.kafka.partition.source import Source
from viewkeel.adapters.kafka.store.ledger import Ledger
from viewkeel.adapters.kafka.topics import ACCEPT_HINT, same_topic
from viewkeel.errors import StateError


class Resumption(NamedTuple):
    position: int
    bookmarks: dict[str, int]
    # The streams that were behind, and whose rows have since left the input.
    obstacles: dict[str, str]
    # What had happened to the input, if the operator has accepted that.
    change: str | None = None


def resume(source: Source, ledger: Ledger, *, accept_change: bool) -> Resumption:
    found = _with_changes_accepted(source, ledger)
    if accept_change:
        return found._replace(obstacles={})
    if found.change:
        place = f"partition {source.partition} of {source.topic}"
        raise StateError(f"{place} {found.change}; {ACCEPT_HINT}")
    return found._replace(bookmarks=ledger.bookmarks)


def position_within(position: int, low: int, high: int) -> tuple[int, str | None]:
    """The nearest offset that the partition has, and what has happened if that is another."""
    if position < low:
        return low, f"has lost offsets {position} to {low - 1} before they were read"
    if position > high:
        return high, f"ends at offset {high}, but was read up to {position}"
    return position, None


def _with_changes_accepted(source: Source, ledger: Ledger) -> Resumption:
    progress, (low, high) = ledger.progress, source.bounds()
    if progress is None:
        if (recorded := source.group_position()) is None:
            return Resumption(low, {}, {})
        position, _ = position_within(recorded, low, high)
        return Resumption(position, {}, {}, "has been read before, but the commit records are gone")
    if not same_topic(progress.input_topic_id, source.topic_id):
        return Resumption(low, {}, {}, "belongs to a topic that was deleted and created again")
    position, change = position_within(progress.position, low, high)
    marks = {name: position_within(mark, low, high) for name, mark in ledger.bookmarks.items()}
    obstacles = {
        name: f"the input {loss}; {ACCEPT_HINT}" for name, (_, loss) in marks.items() if loss
    }
    return Resumption(
        position, {name: mark for name, (mark, _) in marks.items()}, obstacles, change
    )
