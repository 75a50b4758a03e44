"""labels.csv, in which an id stays text when a spreadsheet opens it."""

import re
from collections.abc import Iterable
from pathlib import Path

from viewkeel.model.types import ItemId

# A leading apostrophe is doubled too, so that the guard can always be taken off again.
FORMULA = re.compile(r"\s*[=+\-@]|['\t\r\n]")
# Spreadsheets also split at semicolons and tabs, and the csv module does not quote for those.
NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_labels(path: Path, rows: Iterable[tuple[ItemId, int, float]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("id,label,confidence\n")
        file.writelines(f"{_cell(id_)},{label},{score:.4f}\n" for id_, label, score in rows)


def _cell(id_: ItemId) -> ItemId:
    if isinstance(id_, int):
        return id_
    text = f"'{id_}" if FORMULA.match(id_) else id_
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
