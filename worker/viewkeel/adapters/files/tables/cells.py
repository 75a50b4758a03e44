"""What cells of text hold."""

import re
from collections.abc import Sequence

import numpy as np

from viewkeel.adapters.files.source import Field

MISSING = frozenset(("", " ", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"))
NUMBER = re.compile(r"\s*[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)\s*", re.I)
# 1,234.5, 12 % or $3. Such a column must be refused by name: as text it would be left out.
FORMATTED_NUMBER = re.compile(
    r"[\s'(+\-\N{MINUS SIGN}$€£¥]*(\d{1,3}([\s.,'\u2019]\d{3})+|\d+)([.,]\d+)?[\s%)$€£¥-]*"
)
# It may be whole: numpy.savetxt writes 12 as 1.200000000000000000e+01.
WHOLE = re.compile(r"[+-]?\d{1,30}([.,]0*|\.\d+e\+\d\d)?")
CODE = re.compile(r"0\d+")
LIST = re.compile(r"\[\s*([+-]?(\.?\d|nan).*)?\]", re.S)


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    return not (is_number(cell) or cell.strip() in MISSING or FORMATTED_NUMBER.fullmatch(cell))


def field_of_texts(name: str, cells: Sequence[str]) -> Field:
    """A column is numeric if most of its cells are, so that one typo cannot turn it into text."""
    cells = [cell for cell in map(str.strip, cells) if cell not in MISSING and cell != "nan"]
    if not cells:
        return Field(name, "empty")
    if all(map(LIST.fullmatch, cells)):
        return Field(name, "matrix")
    whole = all(map(WHOLE.fullmatch, cells))
    if whole and not any(map(CODE.fullmatch, cells)):
        return Field.of_numbers(name, np.array([float(c.replace(",", ".")) for c in cells]))
    if whole or 2 * sum(map(is_text, cells)) > len(cells):
        return Field(name, "text", len(set(cells)) == len(cells))
    return Field(name, "fractional")
