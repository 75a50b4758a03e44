"""CSV and TSV, as programs and spreadsheets save them. Python judges the top; Arrow reads it."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from viewkeel import limits
from viewkeel.adapters.files.layout import Layout
from viewkeel.adapters.files.tables import dialect
from viewkeel.adapters.files.tables.cells import MISSING, field_of_texts, is_number
from viewkeel.adapters.files.tables.dialect import Record
from viewkeel.adapters.files.tables.table import SAMPLE_ROWS, Table
from viewkeel.adapters.files.tables.text import open_text
from viewkeel.errors import InputError

SAMPLE_CHARACTERS = 2**19
BLOCK_BYTES = 4 * 2**20
DELIMITER_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", " ": "space"}


class Delimited(Table):
    has_types = False

    def __init__(self, path: Path, layout: Layout) -> None:
        super().__init__(path)
        lines = _first_lines(path)
        self._delimiter = layout.delimiter or dialect.find_delimiter(lines)
        sample = list(dialect.records(lines, self._delimiter))
        header, rows = self._split(sample, layout.header_row)
        self._skipped = header.last_line if header else rows[0].line - 1
        self._names = self._column_names(header, dialect.usual_width(rows))
        self._decimal = layout.decimal or dialect.find_decimal(path, rows)
        columns = zip_longest(*(row.cells for row in rows), fillvalue="")
        self.fields = list(map(field_of_texts, self._names, columns, strict=False))
        self._block_bytes = max(BLOCK_BYTES, 4 * max(map(len, lines)))
        self.notes = [
            f"{DELIMITER_NAMES.get(self._delimiter, repr(self._delimiter))}-separated",
            *(["decimal commas"] if self._decimal == "," else []),
            f"header on line {header.line}" if header else "no header",
        ]

    def blocks(self, keys: list[str], features: list[str]) -> Iterator[pa.Table]:
        lists = {field.name for field in self.fields if field.kind == "matrix"}
        numbers = [name for name in features if name not in lists]
        types = dict.fromkeys(keys + features, pa.string()) | dict.fromkeys(numbers, pa.float64())
        self._require_closed_quotes()
        try:
            with self._open(types) as reader:
                for batch in reader:
                    if len(batch):
                        yield pa.Table.from_batches([batch])
        except pa.ArrowException as error:
            # Arrow's messages count rows in a way of their own, and know no column names.
            raise InputError(self._first_fault(numbers) or f"{self.path}: {error}") from error

    def place(self, row: int) -> str:
        record = next(islice(self._rows(), row, None), None)
        return f"{self.path}, line {record.line}" if record else str(self.path)

    def _split(self, rows: list[Record], line: int | None) -> tuple[Record | None, list[Record]]:
        header, rows = None, [row for row in rows if row.filled and row.line >= (line or 0)]
        if rows and line is None:
            header, rows = dialect.find_header(self.path, rows)
        elif rows and line:
            header, *rows = rows
        if not rows:
            raise InputError(f"{self.path} has no rows of data")
        return header, rows

    def _column_names(self, header: Record | None, width: int) -> list[str]:
        limits.require_at_most(limits.DENSE_COLUMNS, width, f"columns in {self.path}")
        if header is None:
            return [self.path.stem] if width == 1 else [str(at + 1) for at in range(width)]
        # Only the first column may go unnamed: it is an index.
        names = [
            cell.strip() or (f"#{at + 1}" if at else "") for at, cell in enumerate(header.cells)
        ]
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f"{self.path}, line {header.line}: {count} columns are named {name!r}")
        return names

    def _open(self, types: dict[str, pa.DataType]) -> pyarrow.csv.CSVStreamingReader:
        blank = re.compile(rf'[\s"{re.escape(self._delimiter)}]*')
        return pyarrow.csv.open_csv(
            pa.OSFile(str(self.path)),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=self._block_bytes,
                skip_rows=self._skipped,
                column_names=self._names,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "skip" if blank.fullmatch(row.text) else "error",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=list(MISSING),
                decimal_point=self._decimal,
            ),
        )

    def _require_closed_quotes(self) -> None:
        """Arrow would take all the rows after a stray quote for one cell, and say nothing."""
        with self.path.open("rb") as file:
            chunks = iter(partial(file.read, BLOCK_BYTES), b"")
            quotes = sum(chunk.count(b'"') for chunk in chunks if b'"' in chunk)
        if quotes % 2:
            deque(self._rows(strict=True), maxlen=0)

    def _rows(self, *, strict: bool = False) -> Iterator[Record]:
        """The records that Arrow reads as rows."""
        with open_text(self.path) as file, _naming(self.path):
            for row in dialect.records(file, self._delimiter, strict=strict):
                if row.line > self._skipped and (row.filled or len(row.cells) == len(self._names)):
                    yield row

    def _first_fault(self, numbers: list[str]) -> str | None:
        wanted, other_mark = set(numbers), ",."[self._decimal == ","]
        for row in self._rows():
            place = f"{self.path}, line {row.line}"
            if len(row.cells) != len(self._names):
                return f"{place}: {len(row.cells)} cells, where the table has {len(self._names)}"
            for name, cell in zip(self._names, row.cells, strict=True):
                if name not in wanted or cell in MISSING:
                    continue
                if other_mark in cell or not is_number(cell):
                    return (
                        f"{place}: column {name!r} holds {cell!r:.40}, which is not a plain number "
                        f"with {self._decimal!r} for decimals; see --decimal and --ignore"
                    )
        return None


def _first_lines(path: Path) -> list[str]:
    with open_text(path) as file:
        # numpy.savetxt marks its header as a comment.
        lines = [file.readline().removeprefix("# "), *islice(file, dialect.JUDGED_ROWS - 1)]
        return lines + file.readlines(SAMPLE_CHARACTERS)[:SAMPLE_ROWS]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise InputError(f"{path}, {error}") from error


def open_source(path: Path, layout: Layout) -> Delimited:
    csv.field_size_limit(limits.MESSAGE_BYTES)
    with _naming(path):
        return Delimited(path, layout)
