"""The one place where data is checked, whether it comes from Python, a file or a message."""

from collections.abc import Collection, Mapping, Set
from typing import Any

import numpy as np
from scipy import sparse

from viewkeel import limits
from viewkeel.errors import InputError
from viewkeel.model.precision import narrowed_if_safe
from viewkeel.model.types import ItemId, Matrix, Views

NUMERIC_KINDS = "biuf"
# Its product with any value near the limit on magnitude overflows.
TRIPWIRE = np.float32(1e18)
_FLOAT64_TRIPWIRE = np.float64(1e288)
INTEGER_IDS = range(-(2**63), 2**64)


def as_matrix(name: str, data: Any) -> Matrix:
    """An array, nested list, data frame or sparse matrix as floats, copied only if it must be.

    They are float32 unless that might flatten a column.
    """
    # A number too large for float32 becomes infinite, and is refused as such.
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = _as_sparse(name, data) if sparse.issparse(data) else _as_dense(name, data)
    check_magnitude(name, matrix)
    return matrix


@np.errstate(over="ignore", invalid="ignore")
def check_magnitude(name: str, matrix: Matrix) -> None:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    # One threaded BLAS pass settles the usual case: no NaN, and nothing that overflows.
    tripwire = TRIPWIRE if values.dtype == np.float32 else _FLOAT64_TRIPWIRE
    if np.isfinite(values @ np.full(values.shape[-1], tripwire)).all():
        return
    values = values.ravel()
    largest = np.float32(max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)))
    if np.isinf(largest):
        raise InputError(
            f"view {name!r} holds an infinity, or a number too large for float32", "not-finite"
        )
    if largest > limits.MAGNITUDE:
        raise InputError(
            f"view {name!r} holds a magnitude of {largest:.3g}, "
            f"over the limit of {limits.MAGNITUDE:g}",
            "limit",
        )


def check_views(views: Views, widths: Mapping[str, int]) -> int:
    """The rows of a batch, whose views must fit each other and the `widths` known so far."""
    if not views:
        raise InputError("a batch needs at least one view")
    limits.require_at_most(limits.VIEWS, len({*views, *widths}), "views")
    rows = {name: view.shape[0] for name, view in views.items()}
    if len(set(rows.values())) > 1:
        raise InputError(f"the views have different numbers of rows: {rows}", "shape")
    for name, view in views.items():
        if view.shape[1] != widths.get(name, view.shape[1]):
            raise InputError(
                f"view {name!r} has {view.shape[1]:,} columns, but had {widths[name]:,} before",
                "shape",
            )
    return next(iter(rows.values()))


def as_ids(ids: Any, rows: int) -> list[ItemId]:
    """A sequence, array or column of ids as a new list of plain strings and integers."""
    listed = ids.tolist() if hasattr(ids, "tolist") else ids
    if isinstance(listed, str | bytes | Set) or not isinstance(listed, Collection):
        raise InputError(f"ids must be a sequence, not {type(listed).__name__}")
    if len(listed) != rows:
        raise InputError(f"there are {len(listed):,} ids for {rows:,} rows", "shape")
    plain, kinds = list(listed), set(map(type, listed))
    if not kinds <= {str, int}:
        plain = [_as_id(item) for item in plain]
        kinds = set(map(type, plain))
    numbers = plain if kinds == {int} else [item for item in plain if type(item) is int]
    if numbers and not (min(numbers) in INTEGER_IDS and max(numbers) in INTEGER_IDS):
        raise InputError("an integer id does not fit in 64 bits; give it as a string", "limit")
    texts = plain if kinds == {str} else [item for item in plain if type(item) is str]
    limits.require_at_most(limits.ID_LENGTH, max(map(len, texts), default=0), "characters in an id")
    require_unicode("".join(texts), "an id")
    return plain


def require_unicode(text: str, what: str) -> None:
    """Half of a surrogate pair, as in a file name that was not UTF-8, could not be stored."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{what} holds {text[error.start]!r}, which is no character") from None


def _as_id(item: object) -> ItemId:
    if isinstance(item, str):
        return str(item)
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return int(item)
    raise InputError(f"an id must be a string or an integer, not {item!r:.40}")


def _as_dense(name: str, data: Any) -> np.ndarray:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"view {name!r} has rows of different lengths", "shape") from error
    _check_shape(name, array.shape, limits.DENSE_COLUMNS)
    if array.dtype == object:
        # pandas has a missing value of its own, which numpy cannot convert.
        cells = data.to_numpy(object, na_value=None) if hasattr(data, "iloc") else array
        array = _from_objects(name, cells)
    _check_numeric(name, array.dtype)
    if np.ma.is_masked(data):
        array = np.where(data.mask, np.nan, array)
    return narrowed_if_safe(array)


def _from_objects(name: str, cells: np.ndarray) -> np.ndarray:
    """None is a missing cell. Text is refused even where it spells a number: it may be an id."""
    text = next((cell for cell in cells.flat if isinstance(cell, str | bytes)), None)
    if text is not None:
        raise InputError(f"view {name!r} holds text, such as {text[:40]!r}, and not only numbers")
    try:
        return cells.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"view {name!r} holds a value that is not a number: {error}") from error


def _as_sparse(name: str, data: Any) -> sparse.csr_array:
    _check_shape(name, data.shape, limits.SPARSE_COLUMNS)
    _check_numeric(name, data.dtype)
    if hasattr(data, "indptr"):
        _check_structure(name, data)
    matrix = sparse.csr_array(data, dtype=np.result_type(data.dtype, np.float32))
    if not matrix.has_canonical_format or np.isnan(matrix.data @ matrix.data):
        # Stored zeros stay: a row that stores nothing else has the view all the same.
        known = ~np.isnan(matrix.data)
        starts = np.append(0, known.cumsum())[matrix.indptr].astype(matrix.indptr.dtype)
        matrix = sparse.csr_array((matrix.data[known], matrix.indices[known], starts), matrix.shape)
        matrix.sum_duplicates()
        # Duplicates of opposite infinite values add up to NaN.
        matrix.data[np.isnan(matrix.data)] = np.inf
    return narrowed_if_safe(matrix)


def _check_structure(name: str, matrix: Any) -> None:
    """scipy's routines trust these indices, and would read outside the arrays."""
    try:
        # scipy checks this itself only where the last offset is positive.
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
            raise ValueError("indptr must not decrease")
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"sparse view {name!r} is malformed: {error}", "shape") from error


def _check_shape(name: str, shape: tuple[int, ...], most_columns: int) -> None:
    if len(shape) != 2:
        raise InputError(
            f"view {name!r} must be 2-D, with a row for each item, but has shape {shape}", "shape"
        )
    if shape[1] == 0:
        raise InputError(f"view {name!r} has no columns", "shape")
    limits.require_at_most(most_columns, shape[1], f"columns in view {name!r}")


def _check_numeric(name: str, dtype: np.dtype) -> None:
    if dtype.kind not in NUMERIC_KINDS:
        found = "text" if dtype.kind in "SUT" else f"{dtype} values"
        raise InputError(f"view {name!r} holds {found}, and not real numbers")
