"""Brings each view to centred, scaled rows of unit length, as orthonormal anchors require."""

import msgspec
import numpy as np
from scipy import sparse

from viewkeel.model.linalg import squared_lengths
from viewkeel.model.papers.algebra import column_means
from viewkeel.model.precision import as_float32, far_origin
from viewkeel.model.types import Matrix

WIDEST = 2_048
# Added to each column's deviation, as a share of the median one, so that noise is not blown up.
DEVIATION_FLOOR = 0.05
# Scaled values are cut off here when their squares would overflow float32.
LARGEST = 1e15

Dense = dict[str, np.ndarray]


def narrowed(view: Matrix) -> np.ndarray:
    """The view as a dense array; one that is too wide has its columns hashed together."""
    columns, narrow = view.shape[1], view
    if columns > WIDEST:
        signs = np.random.default_rng(columns).choice([-1, 1], columns).astype(np.float32)
        buckets = np.arange(columns) % WIDEST
        narrow = view @ sparse.csr_array((signs, buckets, np.arange(columns + 1)))
    if isinstance(view, np.ndarray):
        return narrow
    dense = sparse.csr_array(narrow).toarray()
    dense[np.diff(view.indptr) == 0] = np.nan
    return dense


def stacked(earlier: Dense, later: Dense) -> Dense:
    """Two batches as one. A view that either lacks is missing for its rows."""
    batches = [batch for batch in (earlier, later) if batch]
    return {
        name: np.vstack([batch.get(name, _gap(batch, view.shape[1])) for batch in batches])
        for name, view in (earlier | later).items()
    }


def _gap(batch: Dense, columns: int) -> np.ndarray:
    return np.broadcast_to(np.float32(np.nan), (len(next(iter(batch.values()))), columns))


class Scaling(msgspec.Struct):
    # Float64 where float32 would flatten a column.
    centre: np.ndarray
    scale: np.ndarray

    def apply(self, data: np.ndarray, out: np.ndarray) -> None:
        """A missing cell counts as its column's mean, so a missing row comes out as zero."""
        with np.errstate(over="ignore"):
            np.subtract(data, self.centre, out=out, dtype=self.centre.dtype)
            out *= self.scale
            energy = squared_lengths(out)
        odd = ~np.isfinite(energy)
        out[odd] = np.nan_to_num(out[odd]).clip(-LARGEST, LARGEST)
        energy[odd] = squared_lengths(out[odd])
        out *= 1 / np.sqrt(np.where(energy > 0, energy, 1))[:, None]


def fit_scaling(data: np.ndarray) -> Scaling:
    origin = far_origin(data)
    data = as_float32(data, origin)
    centre = column_means(data).astype(np.float32)
    deviation = np.sqrt(column_means(np.square(data - centre, dtype=np.float64)))
    varies = deviation > np.finfo(np.float32).tiny
    floor = DEVIATION_FLOOR * np.median(deviation[varies]) if varies.any() else 1
    scale = (varies / (deviation + floor)).astype(np.float32)
    return Scaling(centre if origin is None else origin + centre, scale)


def joined(batch: Dense, scalings: dict[str, Scaling], spare_rows: int = 0) -> np.ndarray:
    """The scaled views side by side, with room left below for the knowledge base."""
    rows = len(next(iter(batch.values())))
    columns = sum(len(scaling.centre) for scaling in scalings.values())
    result = np.empty((rows + spare_rows, columns), np.float32)
    for (name, scaling), out in zip(scalings.items(), split(result[:rows], scalings), strict=True):
        scaling.apply(batch.get(name, scaling.centre), out)
    return result


def split(rows: np.ndarray, scalings: dict[str, Scaling]) -> list[np.ndarray]:
    """Joined rows as a block for each view, without a copy."""
    ends = np.cumsum([len(scaling.centre) for scaling in scalings.values()])
    return np.split(rows, ends[:-1], axis=1)
