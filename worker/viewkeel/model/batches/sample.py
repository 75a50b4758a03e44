"""Raw rows that the model keeps, in the order in which they came."""

from collections.abc import Container, Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from scipy import sparse

from viewkeel.model.matrices import present_rows, sparse_form, stack_rows
from viewkeel.model.precision import as_float32
from viewkeel.model.stages.scaling import FEWEST_COUNT_COLUMNS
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
        """As float32, so that the type in which rows came has no say in how many are kept."""
        views = self.views.values()
        return sum(8 * data.nnz if sparse.issparse(data) else 4 * data.size for data in views)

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
        self.views[name] = stack_rows([rows, self.views[name][rows:]])

    def narrowed(self, precise: Container[str]) -> "Sample":
        """With every view as float32, but for the `precise` ones."""
        views = self.views.items()
        narrow = {name: data if name in precise else as_float32(data) for name, data in views}
        return msgspec.structs.replace(self, views=narrow)

    def compacted(self) -> "Sample":
        views = {name: _compact(data) for name, data in self.views.items()}
        return msgspec.structs.replace(self, views=views)


def join(samples: Sequence[Sample]) -> Sample:
    names = dict.fromkeys(name for sample in samples for name in sample.views)
    return Sample.of(
        {name: stack_rows([s.views.get(name, len(s)) for s in samples]) for name in names},
        [item for sample in samples for item in sample.ids],
        np.concatenate([sample.labels for sample in samples]),
    )


def _compact(data: Matrix) -> Matrix:
    if sparse.issparse(data) or data.shape[1] < FEWEST_COUNT_COLUMNS:
        return data
    filled = np.count_nonzero(data != 0)
    return sparse_form(data) if len(data) < filled < SPARSE_SHARE * data.size else data
