"""Arrays that stay on disk, so that memory does not grow with the file."""

import mmap
import tempfile
import weakref
from math import prod
from typing import IO, Literal

import numpy as np

WINDOW_BYTES = 32 * 2**20


class DiskArray:
    """Rows of an array in a file, which it owns. Axes past the first are flattened."""

    def __init__(
        self,
        file: IO[bytes],
        shape: tuple[int, ...],
        dtype: np.dtype,
        offset: int = 0,
        fortran: bool = False,
    ) -> None:
        self._file, self._offset = file, offset
        self._order: Literal["C", "F"] = "F" if fortran else "C"
        self._stored_shape = shape
        self.dtype = dtype
        weakref.finalize(self, file.close)

    @classmethod
    def temporary(cls) -> DiskArray:
        """An empty array to append to. Its file has no name, so even a kill leaves nothing."""
        return cls(tempfile.TemporaryFile(), (0, 0), np.dtype(np.float32))

    @property
    def shape(self) -> tuple[int, int]:
        return self._stored_shape[0], prod(self._stored_shape[1:])

    def append(self, rows: np.ndarray) -> None:
        """Wider rows widen those before them."""
        if rows.itemsize > self.dtype.itemsize:
            self._widen(rows.dtype)
        self._file.write(rows.astype(self.dtype, copy=False).data)
        self._file.flush()
        self._stored_shape = (self.shape[0] + len(rows), rows.shape[1])

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        # Mapped pages count as the process's memory, so each window is mapped anew and let go.
        windows = rows * (self.shape[1] * self.dtype.itemsize) // WINDOW_BYTES
        taken = np.empty((len(rows), *self._stored_shape[1:]), self.dtype)
        for window in np.unique(windows):
            chosen = np.flatnonzero(windows == window)
            taken[_as_slice(chosen)] = self._mapped()[_as_slice(rows[chosen])]
        return taken.reshape(len(rows), self.shape[1])

    def _widen(self, dtype: np.dtype) -> None:
        """In place, and so from the end, where nothing unread is overwritten."""
        cells, window = prod(self.shape), WINDOW_BYTES // dtype.itemsize
        for start in reversed(range(0, cells, window)):
            self._file.seek(start * self.dtype.itemsize)
            narrow = self._file.read(min(window, cells - start) * self.dtype.itemsize)
            self._file.seek(start * dtype.itemsize)
            self._file.write(np.frombuffer(narrow, self.dtype).astype(dtype).data)
        self._file.seek(cells * dtype.itemsize)
        self.dtype = dtype

    def _mapped(self) -> np.ndarray:
        whole = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(self._stored_shape, self.dtype, whole, self._offset, order=self._order)


def _as_slice(index: np.ndarray) -> slice | np.ndarray:
    """A run of rows is copied once, where an index array would copy it twice."""
    return slice(index[0], index[-1] + 1) if (np.diff(index) == 1).all() else index
