import numpy as np
import pytest

from viewkeel.adapters.files.layout import Layout
from viewkeel.adapters.files.reading import read_dataset


class Read:
    """A data set as plain values."""

    def __init__(self, *paths, **layout):
        dataset = read_dataset(paths, Layout(**layout))
        items = np.arange(len(dataset))
        self.dataset, self.line = dataset, dataset.description
        self.ids = dataset.ids.tolist()
        self.truth = None if dataset.truth is None else dataset.truth.tolist()
        self.matrices = {name: view.take(name, items) for name, view in dataset.views.items()}
        self.views = {name: self._rows(matrix) for name, matrix in self.matrices.items()}

    @staticmethod
    def _rows(matrix):
        dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        return np.where(np.isnan(dense), None, dense).tolist()


@pytest.fixture
def read():
    return Read


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
