"""Models compute in float32, whose seven digits would flatten a column such as 1e9 +- 5.

So wider input is narrowed at once only where its own rows show that to be harmless. The rest stays
float64 until a model, which has more rows to judge by, narrows it or first subtracts an origin.
"""

import numpy as np

from viewkeel.model.embedding.scaling import is_mostly_empty
from viewkeel.model.matrices import dense_form, present_rows
from viewkeel.model.types import Matrix

# Up to this many spreads from zero, float32 errs by less than a thousandth of a spread.
FAR = 1e4
# A column that varies by less, against its size, holds only float64's own rounding errors.
RESOLUTION = 1e-14
# A column is plainly ordinary if so many pairs of its values lie apart, and so many times as many
# as lie close together. A few wild values or zeros cannot bring that about.
FEWEST_APART, APART_PER_CLOSE = 8, 3
GLANCED_ROWS, JUDGED_ROWS = 64, 2_000


def narrowed_if_safe(data: Matrix) -> Matrix:
    """Numbers of any type as float32, or as float64 where a column might be flattened."""
    is_safe = np.can_cast(data.dtype, np.float32) or not len(_columns_at_risk(data))
    dtype = np.float32 if is_safe else np.float64
    if isinstance(data, np.ndarray):
        return np.require(data, dtype, ["C_CONTIGUOUS", "ALIGNED"])
    return data.astype(dtype, copy=False)


def far_origin(data: Matrix) -> np.ndarray | None:
    """The centre of each column that float32 would flatten, and 0 for others. None if none is."""
    if data.dtype == np.float32 or not len(columns := _columns_at_risk(data)):
        return None
    values = dense_form(data[_spread_rows(data, JUDGED_ROWS)])[:, columns]
    # Some rows may have been narrowed already. Beside the others, a constant would seem to vary.
    values[values == values.astype(np.float32)] = np.nan
    origin = np.zeros(data.shape[1])
    origin[columns] = far_centres(values, FAR, RESOLUTION)
    return origin if origin.any() else None


def far_centres(values: np.ndarray, spreads: float, resolution: float) -> np.ndarray:
    """The centre of each column that lies over so many spreads from zero, and 0 for the others."""
    middle = _medians(values).astype(np.float64)
    moves, centres = values - middle, np.zeros_like(middle)
    sizes, near = np.abs(moves), np.abs(middle) / spreads
    # Of the values that differ at all, so that a column that mostly rests has a spread too.
    differ = sizes > resolution * np.abs(middle)
    far = _medians(np.where(differ, sizes, np.nan)) < near
    centres[far] = middle[far] + moves[:, far].mean(axis=0, where=(sizes < near)[:, far])
    return centres


def as_float32(data: Matrix, origin: np.ndarray | None = None) -> Matrix:
    """The rows as measured from `origin`, if there is one. They are then dense."""
    if origin is None:
        return data.astype(np.float32, copy=False)
    return np.subtract(dense_form(data), origin, out=np.empty(data.shape, np.float32))


@np.errstate(over="ignore", invalid="ignore")
def _columns_at_risk(data: Matrix) -> np.ndarray:
    """Those that float32 would round, and that a glance does not show to be ordinary."""
    sample = data
    if not isinstance(data, np.ndarray):
        some = data[_spread_rows(data, GLANCED_ROWS)]
        # Counts are never centred, and might not fit in memory as dense rows.
        if is_mostly_empty(some.nnz, *some.shape):
            return np.zeros(0, np.intp)
        sample = dense_form(some)
    doubtful = np.arange(data.shape[1])
    rows = _spread_rows(sample, GLANCED_ROWS)
    if len(rows) >= 2 * FEWEST_APART:
        # The fewest rows that can tell settle nearly every column of ordinary data.
        doubtful = doubtful[~_is_ordinary(sample[rows[:: len(rows) // (2 * FEWEST_APART)]])]
        doubtful = doubtful[~_is_ordinary(sample[np.ix_(rows, doubtful)])]
    values = sample[np.ix_(rows, doubtful)]
    at_risk, unseen = _is_rounded(values), np.isnan(values).all(axis=0)
    if unseen.any():
        at_risk[unseen] = _is_rounded(dense_form(data[:, doubtful[unseen]]))
    return doubtful[at_risk]


def _is_ordinary(values: np.ndarray) -> np.ndarray:
    pairs, values = len(values) // 2, values.astype(np.float64, copy=False)
    gaps, near = np.abs(values[:pairs] - values[-pairs:]), np.abs(values[:pairs]) / FAR
    apart, close = (gaps >= near).sum(axis=0), ((gaps < near) & (gaps > 0)).sum(axis=0)
    return apart >= np.maximum(FEWEST_APART, APART_PER_CLOSE * close)


def _spread_rows(data: Matrix, most: int) -> np.ndarray:
    """The numbers of at most so many rows that have the view, from its start to its end."""
    rows = np.flatnonzero(present_rows(data))
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def _is_rounded(values: np.ndarray) -> np.ndarray:
    return np.any(np.abs(values - values.astype(np.float32)) > 0, axis=0)


def _medians(values: np.ndarray) -> np.ndarray:
    """The lower median of each column's known values, or NaN if it has none."""
    known = np.count_nonzero(~np.isnan(values), axis=0)
    return np.sort(values, axis=0)[np.maximum(known - 1, 0) // 2, np.arange(values.shape[1])]
