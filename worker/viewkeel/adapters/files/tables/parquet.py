"""Parquet, a few megabytes of rows at a time."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from viewkeel.adapters.files.layout import Layout
from viewkeel.adapters.files.tables.table import Table, field_of_column, flattened
from viewkeel.errors import InputError

FIRST_ROWS = 200
BLOCK_BYTES = 16 * 2**20
# Each column gets a buffer of this size, in place of a whole row group in memory.
BUFFER_BYTES = 2**16


class Parquet(Table):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        first = next(self._read(FIRST_ROWS, None), None)
        if first is None:
            raise InputError(f"{path} has no rows")
        self._block_rows = max(1, BLOCK_BYTES * len(first) // max(first.nbytes, len(first) * 64))
        self.fields = list(map(field_of_column, first.column_names, first.columns, strict=True))

    def blocks(self, keys: list[str], features: list[str]) -> Iterator[pa.Table]:
        return self._read(self._block_rows, keys + features)

    def _read(self, rows: int, columns: list[str] | None) -> Iterator[pa.Table]:
        try:
            with pq.ParquetFile(self.path, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
                for batch in file.iter_batches(rows, columns=columns):
                    batch.validate(full=True)
                    yield flattened(pa.Table.from_batches([batch]))
        except (pa.ArrowException, OSError, UnicodeError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{self.path} is damaged, or not a Parquet file: {cause}") from error


def open_source(path: Path, layout: Layout) -> Parquet:
    return Parquet(path)
