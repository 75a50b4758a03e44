import numpy as np
import pytest

from benchmarks.harness import Bench, LabelledSet, Target, batch_accuracy, data
from benchmarks.harness.images import gradient_histograms


@pytest.fixture(autouse=True)
def no_fashion(monkeypatch, tmp_path):
    monkeypatch.setattr(data, "FASHION_FILES", tmp_path / "absent")


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        (Target("", 2.0, at_least=2), "met"),
        (Target("", 1.99, at_least=2), "**missed**"),
        (Target("", 2.01, at_most=2), "**missed**"),
        (Target("", 1.99, under=2), "met"),
        (Target("", 2.0, under=2), "**missed**"),
        (Target("", np.nan, at_most=2), "**missed**"),
        (Target("", 3.0, at_least=2, judged=False), "not judged"),
    ],
)
def test_verdicts(target, verdict):
    assert target.cells[-1] == verdict


def test_absent_sets_are_skipped_and_the_digits_stand_in(tmp_path):
    assert [found.name for found in Bench(tmp_path).sets(data.VIEW_SETS)] == ["digits"]
    np.savez(tmp_path / "cub.npz", view1=np.ones((4, 3)), view0=np.ones((4, 2)), labels=range(4))
    bench = Bench(tmp_path)
    [found] = bench.sets(data.VIEW_SETS)
    assert [view.shape[1] for view in found.views] == [2, 3]
    assert bench.has("cub")
    assert not bench.has("cub", "fashion")


def test_a_label_that_drifts_counts_as_wrong():
    class Swapping:
        batches = 0

        def partial_fit_predict(self, views):
            self.batches += 1
            return views[0][:, 0] ^ (self.batches > 3)

    truth = np.arange(100) % 2
    assert batch_accuracy(Swapping(), LabelledSet("", [truth[:, None]], truth)) == 60


def test_a_vertical_edge_fills_only_the_first_orientation():
    image = np.zeros((1, 28, 28), np.float32)
    image[..., 14:] = 1
    by_orientation = gradient_histograms(image).reshape(-1, 9).sum(axis=0)
    assert np.flatnonzero(by_orientation).tolist() == [0]
