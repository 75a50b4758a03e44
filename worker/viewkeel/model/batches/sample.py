"""Raw rows that the model keeps, in the order in which they came."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from scipy import sparse

from viewkeel.model.stages.prepare import present_rows
from viewkeel.model.stages.scaling import FEWEST_COUNT_COLUMNS, holds_counts
from viewkeel.model.types import NO_CLUSTER, ItemId, Matrix, Views

# A dense view with at most this share of cells in use is kept in sparse form.
SPARSE_SHARE = 0.08


class Sample(msgspec.Struct):
    """Where an item lacks a view, its row is NaN or, in a sparse view, empty."""

    views: dict[str, Any]  # of Matrix, a union that msgspec cannot decode by type
    labels: np.ndarray
    # JSON, because a commit skips an unchanged array but would write a list every time.
    encoded_ids: np.ndarray

    @classmethod
    def of(cls, views: Views, ids: list[ItemId], labels: np.ndarray | None = None) -> "Sample":
        labels = np.full(len(ids), NO_CLUSTER) if labels is None else labels
        return cls(dict(views), labels, np.frombuffer(msgspec.json.encode(ids), np.uint8))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def ids(self) -> list[ItemId]:
        return msgspec.json.decode(self.encoded_ids.data)

    @property
    def nbytes(self) -> int:
        return sum(
            2 * data.data.nbytes if sparse.issparse(data) else data.nbytes
            for data in self.views.values()
        )

    def take(self, rows: np.ndarray) -> "Sample":
        """A copy of the rows with these numbers."""
        ids = self.ids
        views = {name: data[rows] for name, data in self.views.items()}
        return Sample.of(views, [ids[row] for row in rows.tolist()], self.labels[rows])

    def only(self, names: Iterable[str]) -> "Sample":
        """These views, and the items that have any of them."""
        views = {name: self.views[name] for name in names if name in self.views}
        present = np.zeros(len(self), bool)
        for data in views.values():
            present |= present_rows(data)
        sample = msgspec.structs.replace(self, views=views)
        return sample if present.all() else sample.take(np.flatnonzero(present))

    def erase(self, name: str, rows: int) -> None:
        """Make the first `rows` items lack a view."""
        rest = self.views[name][rows:]
        self.views[name] = _stack([None, rest], [rows, rest.shape[0]])

    def compacted(self) -> "Sample":
        views = {name: _compact(data) for name, data in self.views.items()}
        return msgspec.structs.replace(self, views=views)


def join(samples: Sequence[Sample]) -> Sample:
    heights = [len(sample) for sample in samples]
    names = dict.fromkeys(name for sample in samples for name in sample.views)
    return Sample.of(
        {name: _stack([sample.views.get(name) for sample in samples], heights) for name in names},
        [item for sample in samples for item in sample.ids],
        np.concatenate([sample.labels for sample in samples]),
    )


def _stack(parts: Sequence[Matrix | None], heights: Sequence[int]) -> Matrix:
    given = [part for part in parts if part is not None]
    shapes = [(height, given[0].shape[1]) for height in heights]
    if any(map(sparse.issparse, given)):
        stacked = sparse.vstack(list(map(_as_sparse, parts, shapes)), format="csr")
        # Only counts survive the sparse form, which has no NaN cell and no row of plain zeros.
        if all(map(sparse.issparse, given)) or holds_counts(stacked[present_rows(stacked)]):
            return stacked
    return np.concatenate(list(map(_as_dense, parts, shapes)))


def _as_dense(data: Matrix | None, shape: tuple[int, int]) -> np.ndarray:
    if data is None:
        return np.full(shape, np.nan, np.float32)
    if isinstance(data, np.ndarray):
        return data
    return np.where(present_rows(data)[:, None], data.toarray(), np.float32(np.nan))


def _as_sparse(data: Matrix | None, shape: tuple[int, int]) -> sparse.csr_array:
    if not isinstance(data, np.ndarray):
        return sparse.csr_array(shape, dtype=np.float32) if data is None else data
    cells = np.flatnonzero((data > 0) | (data < 0))
    starts = np.searchsorted(cells, np.arange(shape[0] + 1) * shape[1])
    fields = (data.ravel()[cells], (cells % shape[1]).astype(np.int32), starts.astype(np.int32))
    return sparse.csr_array(fields, shape)


def _compact(data: Matrix) -> Matrix:
    # An empty sparse row means a missing view, which a row of zeros does only among counts.
    if sparse.issparse(data) or data.shape[1] < FEWEST_COUNT_COLUMNS:
        return data
    filled = np.count_nonzero(data != 0)
    return _as_sparse(data, data.shape) if len(data) < filled < SPARSE_SHARE * data.size else data
