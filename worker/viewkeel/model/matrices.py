"""The dense and the sparse form of a view. A row means the same in either, beside any others."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from viewkeel.model.embedding.scaling import is_mostly_empty
from viewkeel.model.linalg import row_chunks
from viewkeel.model.types import Matrix


def present_rows(data: Matrix) -> np.ndarray:
    """A row is absent if it is all NaN or, in a sparse matrix, holds nothing."""
    if not isinstance(data, np.ndarray):
        return np.diff(data.indptr) > 0
    present = ~np.isnan(data[:, 0])
    doubtful = np.flatnonzero(~present)
    for chunk in row_chunks(len(doubtful), data.shape[1]):
        present[doubtful[chunk]] = ~np.isnan(data[doubtful[chunk]]).all(axis=1)
    return present


def dense_form(data: Matrix) -> np.ndarray:
    if isinstance(data, np.ndarray):
        return data
    dense = data.toarray()
    dense[~present_rows(data)] = np.nan
    return dense


def sparse_form(data: Matrix) -> sparse.csr_array:
    """A missing cell is stored as NaN, and a row of zeros stores one so as not to seem absent."""
    if not isinstance(data, np.ndarray):
        return data
    stored = data != 0
    stored[:, 0] |= ~stored.any(axis=1)
    stored[~present_rows(data)] = False
    cells, (rows, columns) = np.flatnonzero(stored), data.shape
    starts = np.searchsorted(cells, np.arange(rows + 1) * columns)
    fields = (data.ravel()[cells], (cells % columns).astype(np.int32), starts.astype(np.int32))
    return sparse.csr_array(fields, data.shape)


def smaller_form(data: Matrix) -> Matrix:
    """Sparse if that is many times smaller."""
    rows = int(np.count_nonzero(present_rows(data)))
    is_wasteful = rows and is_mostly_empty(_filled(data), rows, data.shape[1])
    return sparse_form(data) if is_wasteful else data


def stack_rows(blocks: Sequence[Matrix | int]) -> Matrix:
    """Blocks of one view, where a number stands for that many rows that lack the view.

    Mixed forms come out dense only where that is not many times larger.
    """
    given = [block for block in blocks if not isinstance(block, int)]
    width, dtype = given[0].shape[1], np.result_type(*{block.dtype for block in given})
    rows = sum(block if isinstance(block, int) else block.shape[0] for block in blocks)
    sparse_blocks = sum(map(sparse.issparse, given))
    if sparse_blocks == len(given) or (
        sparse_blocks and is_mostly_empty(sum(map(_filled, given)), rows, width)
    ):
        parts = [
            sparse.csr_array((block, width), dtype=dtype)
            if isinstance(block, int)
            else sparse_form(block)
            for block in blocks
        ]
        return sparse.vstack(parts, format="csr", dtype=dtype)
    gap = dtype.type("nan")
    return np.concatenate(
        [
            np.broadcast_to(gap, (block, width)) if isinstance(block, int) else dense_form(block)
            for block in blocks
        ]
    )


def _filled(data: Matrix) -> int:
    """About how many cells its sparse form stores."""
    if not isinstance(data, np.ndarray):
        return data.nnz
    return int(np.count_nonzero(data != 0) - data.shape[1] * np.count_nonzero(~present_rows(data)))
