"""How a CSV file is written: its delimiter, its header row and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from viewkeel.adapters.files.names import ID_NAMES, TRUTH_NAMES, plain
from viewkeel.adapters.files.tables.cells import WHOLE, is_number, is_text
from viewkeel.errors import InputError

DELIMITERS = ",;\t|"
DECIMAL_COMMA = re.compile(r"\s*[+-]?\d*,\d+(e[+-]?\d+)?\s*", re.I)
THOUSANDS_COMMA = re.compile(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*")
JUDGED_ROWS = 30
SHORTEST_SCALE = 4


class Record(NamedTuple):
    """Lines count from 1. A quoted cell may span several."""

    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


def records(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=delimiter, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield Record(line, reader.line_num, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: a quoted cell is not properly closed ({error})") from error


def usual_width(rows: list[Record]) -> int:
    # On a tie the later rows win: titles come first.
    widths = Counter(len(row.cells) for row in reversed(rows) if row.filled)
    return max(widths, key=widths.__getitem__, default=0)


def find_delimiter(lines: list[str]) -> str:
    """The one that splits rows, and leaves the largest share of cells as numbers."""

    def merit(delimiter: str) -> tuple[bool, float, int]:
        rows = list(records(lines[:JUDGED_ROWS], delimiter))
        cells = [cell for row in rows for cell in row.filled]
        width = usual_width(rows)
        return width > 1, sum(map(is_number, cells)) / max(len(cells), 1), width

    merits = {
        delimiter: merit(delimiter) for delimiter in DELIMITERS if delimiter in "".join(lines)
    }
    best = max(merits, key=merits.__getitem__, default=",")
    if best in merits and merits[best][0]:
        return best
    # numpy.savetxt separates by spaces.
    splits, numbers, _ = merit(" ")
    return " " if splits and numbers > 0.5 else ","


def find_header(path: Path, rows: list[Record]) -> tuple[Record | None, list[Record]]:
    """The header, if there is one, and the rows of data. Titles above them are dropped."""
    width = usual_width(rows)
    rows = [row for row in rows if row.filled]
    start = next((at for at, row in enumerate(rows) if not _is_title(row, width)), 0)
    first, *rest = rows[start:]
    if _is_header(first, rest[:JUDGED_ROWS]):
        return first, rest
    if start and len(rows[start - 1].filled) > 1:
        # Skipped as a title, a header would take with it the names of ids and labels.
        above = rows[start - 1]
        raise InputError(
            f"{path}, line {above.line}: the header names {len(above.filled)} columns, "
            f"but the rows have {width}; see --header-row"
        )
    return None, rows[start:]


def find_decimal(path: Path, rows: list[Record]) -> str:
    commas = [(row, cell) for row in rows for cell in row.cells if DECIMAL_COMMA.fullmatch(cell)]
    if len(commas) <= sum("." in cell and is_number(cell) for row in rows for cell in row.cells):
        return "."
    if all(THOUSANDS_COMMA.fullmatch(cell) for _, cell in commas):
        row, cell = commas[0]
        raise InputError(
            f"{path}, line {row.line}: the comma in {cell!r} may mark decimals or thousands; "
            "pass --decimal , or save the numbers without thousands separators"
        )
    return ","


def _is_title(row: Record, width: int) -> bool:
    filled = row.filled
    if is_number(filled[0]) or width == 1:
        return False
    if len(row.cells) != width:
        return 2 * sum(map(is_number, filled)) <= len(filled)
    return 2 * len(filled) <= width and not any(map(_is_key_name, filled))


def _is_key_name(cell: str) -> bool:
    return plain(cell) in ID_NAMES + TRUTH_NAMES


def _is_header(first: Record, rest: list[Record]) -> bool:
    if any(map(_is_key_name, first.filled)):
        return True
    numbers = [cell.strip() for cell in first.cells if is_number(cell)]
    # pandas numbers the columns that have no names.
    if len(numbers) > 1 and numbers == [str(at) for at in range(len(numbers))]:
        return True
    if _names_a_scale(numbers, rest):
        return True
    columns = zip(first.cells, *(row.cells for row in rest), strict=False)
    names = sum(is_text(top) and not any(map(is_text, below[:3])) for top, *below in columns)
    return names >= len(numbers) and (names > 0 or len(first.cells) > 1)


def _names_a_scale(numbers: list[str], rest: list[Record]) -> bool:
    """Years or wavelengths: whole numbers that rise, over rows of mostly fractions."""
    if len(numbers) < SHORTEST_SCALE or not all(map(str.isdecimal, numbers)):
        return False
    below = [cell for row in rest[:JUDGED_ROWS] for cell in row.filled if is_number(cell)]
    fractions = sum(not WHOLE.fullmatch(cell.strip()) for cell in below)
    return 2 * fractions > len(below) and all(float(a) < float(b) for a, b in pairwise(numbers))
