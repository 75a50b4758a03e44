"""JSON Lines: an object a line, whose keys are columns."""

import re
import tempfile
import weakref
from bisect import bisect
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.json

from viewkeel.adapters.files.layout import Layout
from viewkeel.adapters.files.source import Field
from viewkeel.adapters.files.tables.table import Table, field_of_column, flattened
from viewkeel.adapters.files.tables.text import open_text
from viewkeel.errors import InputError

BLOCK_CHARACTERS = 8 * 2**20
# Python's json module writes NaN, which JSON does not have.
STRING_OR_NAN = re.compile(r'("(?:[^"\\\n]|\\.)*")|NaN')


class JsonLines(Table):
    """Parsed once into a temporary file, because a key may first appear on the last line."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._parsed = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, self._parsed.close)
        self._sizes: list[int] = []
        fields: dict[str, Field] = {}
        for block in self._parse():
            for name, column in zip(block.column_names, block.columns, strict=True):
                if name not in fields or fields[name].kind == "empty":
                    fields[name] = field_of_column(name, column.drop_null())
            with pa.ipc.new_stream(buffer := pa.BufferOutputStream(), block.schema) as writer:
                writer.write_table(block)
            self._sizes.append(self._parsed.write(buffer.getvalue()))
        self.fields = list(fields.values())

    def blocks(self, keys: list[str], features: list[str]) -> Iterator[pa.Table]:
        self._parsed.seek(0)
        for size in self._sizes:
            block = pa.ipc.open_stream(self._parsed.read(size)).read_all()
            for name in {*keys, *features}.difference(block.column_names):
                block = block.append_column(name, pa.nulls(len(block)))
            yield block

    def place(self, row: int) -> str:
        with open_text(self.path) as file:
            numbers = (number for number, line in enumerate(file, 1) if not line.isspace())
            return f"{self.path}, line {next(islice(numbers, row, None), row + 1)}"

    def _parse(self) -> Iterator[pa.Table]:
        lines_before = 0
        with open_text(self.path) as file:
            while text := file.read(BLOCK_CHARACTERS) + file.readline():
                if "NaN" in text:
                    text = STRING_OR_NAN.sub(lambda found: found[1] or "null", text)
                if not text.isspace():
                    try:
                        yield flattened(_parse_block(text.encode()))
                    except pa.ArrowException as error:
                        line, cause = _first_fault(text)
                        raise InputError(
                            f"{self.path}, line {lines_before + line}: each line must be a JSON "
                            f"object, and each key keep its type ({cause})"
                        ) from error
                lines_before += text.count("\n")


def _first_fault(text: str) -> tuple[int, str]:
    """Found by halving, since Arrow's messages do not say where."""
    lines = text.split("\n")

    def fault(count: int) -> str:
        try:
            _parse_block("\n".join(["{}", *lines[:count]]).encode())
        except pa.ArrowException as error:
            return re.sub(r"JSON parse error: | in row \d+", "", str(error)).splitlines()[0]
        return ""

    count = bisect(range(len(lines) + 1), False, key=lambda count: bool(fault(count)))
    return count, fault(count)


def _parse_block(data: bytes, texts: pa.Schema | None = None) -> pa.Table:
    block = pyarrow.json.read_json(
        pa.BufferReader(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(explicit_schema=texts),
    )
    # Arrow takes "2024-01-31" for a time, and would spell such an id another way.
    dates = [(field.name, pa.string()) for field in block.schema if field.type == pa.timestamp("s")]
    return _parse_block(data, pa.schema(dates)) if dates else block


def open_source(path: Path, layout: Layout) -> JsonLines:
    return JsonLines(path)
