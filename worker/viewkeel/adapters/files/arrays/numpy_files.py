"""NumPy's .npy and .npz. Matrices stay on disk, and nothing is ever unpickled."""

import os
import struct
import tempfile
import zipfile
import zlib
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from scipy import sparse

from viewkeel import limits
from viewkeel.adapters.files.arrays.named import Arrays
from viewkeel.adapters.files.disk import DiskArray
from viewkeel.adapters.files.layout import Layout
from viewkeel.adapters.files.roles import matches
from viewkeel.errors import InputError
from viewkeel.model.inputs import as_matrix

CHUNK_BYTES = 2**20
# A zip member's local header, of which only the lengths of the name and the extra field matter.
ZIP_HEADER = struct.Struct("<26xHH")
SCIPY_SPARSE_MEMBERS = {"format.npy", "shape.npy", "data.npy"}
DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    KeyError,
    RuntimeError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def open_source(path: Path, layout: Layout) -> Arrays:
    transposed = layout.items_in == "columns"
    try:
        if path.suffix.lower() == ".npz":
            arrays = _read_archive(path, layout, transposed)
        else:
            with path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                arrays = {path.stem: _read_array(path.stem, file, size, transposed, (path, 0))}
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except DAMAGE as error:
        raise InputError(f"{path} is unreadable, damaged or not a NumPy file: {error}") from error
    return Arrays(path, arrays, ["items in columns"] if transposed else [], layout, layout.mask)


def _read_archive(path: Path, layout: Layout, transposed: bool) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    with zipfile.ZipFile(path) as archive:
        if SCIPY_SPARSE_MEMBERS.issubset(archive.namelist()):
            matrix = as_matrix(path.stem, sparse.load_npz(path))
            return {path.stem: sparse.csr_array(matrix.T) if transposed else matrix}
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            arrays[name] = None
            if name != member.filename and not matches(name, layout.ignore):
                with archive.open(member) as stream:
                    place = _place_in_archive(path, member)
                    arrays[name] = _read_array(name, stream, member.file_size, transposed, place)
                    # Reading to the end is what checks the member's checksum.
                    while stream.read(CHUNK_BYTES):
                        pass
    return arrays


def _place_in_archive(path: Path, member: zipfile.ZipInfo) -> tuple[Path, int] | None:
    if member.compress_type != zipfile.ZIP_STORED:
        return None
    with path.open("rb") as file:
        file.seek(member.header_offset)
        lengths = ZIP_HEADER.unpack(file.read(ZIP_HEADER.size))
        return path, file.tell() + sum(lengths)


def _read_array(
    name: str, stream: IO[bytes], size: int, transposed: bool, place: tuple[Path, int] | None
) -> np.ndarray | DiskArray:
    """`place` is where the stream's bytes lie in a file, unless they are compressed."""
    shape, fortran, dtype = _read_header(name, stream, size)
    if transposed:
        shape, fortran = shape[::-1], not fortran
    if sum(length > 1 for length in shape[1:]) == 0 or 0 in shape:
        limits.require_at_most(limits.FILE_ROWS, prod(shape), f"values in {name!r}")
        values = np.frombuffer(stream.read(prod(shape) * dtype.itemsize), dtype)
        return values.reshape(prod(shape) if shape else ())
    limits.require_at_most(limits.FILE_ROWS, shape[0], f"rows in {name!r}")
    limits.require_at_most(limits.DENSE_COLUMNS, prod(shape[1:]), f"columns in {name!r}")
    if place:
        return DiskArray(place[0].open("rb"), shape, dtype, place[1] + stream.tell(), fortran)
    unpacked = tempfile.TemporaryFile()  # noqa: SIM115 (the array closes it)
    array = DiskArray(unpacked, shape, dtype, 0, fortran)
    while chunk := stream.read(CHUNK_BYTES):
        unpacked.write(chunk)
    unpacked.flush()
    return array


def _read_header(name: str, stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    npy = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    read = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, fortran, dtype = read(stream)
    if dtype.hasobject:
        raise InputError(
            f"{name!r} holds pickled Python objects, which are never loaded; "
            "save it with a plain dtype, as .astype(str) gives"
        )
    if min(shape, default=0) < 0 or prod(shape) * dtype.itemsize > size - stream.tell():
        raise ValueError(f"{name!r} is cut short of its shape {shape}")
    return shape, fortran, dtype
