"""Matrices to and from their form in a message."""

import numpy as np
from scipy import sparse

from viewkeel.errors import InputError
from viewkeel.model.inputs import as_matrix
from viewkeel.model.types import Matrix
from viewkeel.wire.inputs import Array, BinaryArray, DataType


def to_matrix(name: str, array: Array) -> Matrix:
    if isinstance(array, list):
        if len(widths := set(map(len, array))) != 1:
            raise InputError(f"view {name!r} has rows of lengths {sorted(widths)[:5]}", "shape")
        return as_matrix(name, np.array(array, np.float64))
    try:
        matrix = _from_bytes(array)
    except ValueError as error:
        raise InputError(
            f"view {name!r}: {len(array.data):,} bytes of data do not make a {array.dtype} matrix "
            f"of shape {list(array.shape)}: {error}",
            "shape",
        ) from error
    return as_matrix(name, matrix)


def to_array(matrix: Matrix) -> BinaryArray:
    shape = (matrix.shape[0], matrix.shape[1])
    dtype: DataType = "float32" if matrix.dtype == np.float32 else "float64"
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    data = memoryview(_as_bytes(values, f"<f{values.itemsize}"))
    if isinstance(matrix, np.ndarray):
        return BinaryArray(dtype, shape, data)
    indices, indptr = _as_bytes(matrix.indices, "<i4"), _as_bytes(matrix.indptr, "<i4")
    return BinaryArray(dtype, shape, data, indices, indptr)


def _from_bytes(array: BinaryArray) -> Matrix:
    values = np.frombuffer(array.data, np.dtype(array.dtype).newbyteorder("<"))
    if array.indices is None and array.indptr is None:
        return values.reshape(array.shape)
    if array.indices is None or array.indptr is None:
        raise ValueError("a sparse array needs both indices and indptr")
    indices, indptr = (np.frombuffer(part, "<i4").copy() for part in (array.indices, array.indptr))
    values = values.astype(np.result_type(values, np.float32))
    return sparse.csr_array((values, indices, indptr), shape=array.shape)


def _as_bytes(values: np.ndarray, dtype: str) -> bytes:
    return values.astype(dtype, copy=False).tobytes()
