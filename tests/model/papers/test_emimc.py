import numpy as np
import pytest
from scipy import sparse

from tests.reference import emimc as plain
from tests.support.blobs import blobs
from viewkeel import ViewClusterer
from viewkeel.errors import InputError
from viewkeel.model import linalg
from viewkeel.model.papers.emimc import solver, tensor
from viewkeel.model.papers.emimc.memory import Layer, bounded, layer_weights, recalled
from viewkeel.model.papers.emimc.model import Emimc
from viewkeel.model.papers.emimc.options import EmimcOptions
from viewkeel.model.papers.emimc.prepare import shortened
from viewkeel.model.spec import ModelSpec
from viewkeel.scoring import accuracy

CLUSTERS, WIDTH = 4, 8


def fed(views, **options):
    model = Emimc(spec=ModelSpec(CLUSTERS, "emimc", options={"width": WIDTH, **options}))
    ids = list(range(views[0].shape[0]))
    return model, [model.update(f"v{place}", view, ids) for place, view in enumerate(views)]


def difference(codes, expected):
    """Between two representations, whose axes may point differently."""
    return np.linalg.norm(codes @ codes.T - expected @ expected.T) / np.linalg.norm(
        expected @ expected.T
    )


@pytest.mark.parametrize(
    ("options", "plain_options"),
    [
        ({}, {}),
        ({"consolidation": False}, {"beta": 0}),
        ({"forgetting": False}, {"rate": 0}),
        ({"association": False, "consolidation": False}, {"alpha": 0, "beta": 0}),
        ({"alpha": 1, "beta": 5, "forgetting_rate": 2}, {"alpha": 1, "beta": 5, "rate": 2}),
        (
            {"along_samples": True},
            {"alpha": 1, "beta": 1000, "sharpness": 0.1, "along_samples": True},
        ),
    ],
)
@pytest.mark.parametrize("block_cells", [1, linalg.CHUNK_CELLS])
def test_each_representation_matches_the_transcription(
    monkeypatch, options, plain_options, block_cells
):
    monkeypatch.setattr(linalg, "CHUNK_CELLS", block_cells)
    # A view narrower than Z leaves part of P arbitrary, and only consolidation can tell.
    views, _ = blobs(widths=(20, 12, 9 if options.get("consolidation", True) else 5, 16), noise=1.0)
    model, steps = fed(views, **options)
    oracle = plain.PlainEmimc(CLUSTERS, m=WIDTH, **plain_options)
    for view in views:
        oracle.add_view(view)
    for layer, expected in zip(model.layers, oracle.past, strict=True):
        assert difference(layer.codes, expected) < 2e-4
    assert [step.figures.solver["iterations"] for step in steps] == oracle.iterations


def test_views_that_are_cut_to_their_leading_axes_stay_close_to_the_transcription():
    views, _ = blobs(widths=(120, 200), noise=1.0)
    model, steps = fed(views, width=CLUSTERS)
    oracle = plain.PlainEmimc(CLUSTERS, m=CLUSTERS)
    labels = [oracle.add_view(view) for view in views]
    assert difference(model.layers[-1].codes, oracle.past[-1]) < 0.01
    assert accuracy(labels[-1], steps[-1].labelling.labels) == 1


@pytest.mark.parametrize("along_samples", [False, True])
@pytest.mark.parametrize("weight", [1, 30, 1e3])
def test_shrinking_the_tensor_matches_the_full_t_svd(along_samples, weight):
    slices = np.random.default_rng(0).normal(size=(2, 41, 6)) * np.logspace(-1, 0.5, 6)
    rounded = slices.astype(np.float32)
    if along_samples:
        shrunk = slices - tensor.removed_along_samples(rounded, weight, 0.3)
    else:
        remove = tensor.remover_across_slices(tensor.slice_grams(*rounded), weight, 0.3)
        shrunk = slices - remove(rounded)
    expected = plain.shrink_tensor(slices, weight, 0.3, along_samples)
    assert abs(expected - slices).max() > 1e-3
    np.testing.assert_allclose(shrunk, expected, atol=2e-4)


def test_the_basis_and_the_association_are_orthonormal_at_every_iteration(monkeypatch):
    found, original = [], solver.nearest_orthonormal
    monkeypatch.setattr(
        solver, "nearest_orthonormal", lambda matrix: found.append(original(matrix)) or found[-1]
    )
    fed(blobs(widths=(20, 5))[0])
    assert {matrix.shape for matrix in found} == {(WIDTH, 20), (WIDTH, WIDTH)}
    for matrix in found:
        np.testing.assert_allclose(matrix @ matrix.T, np.eye(WIDTH), atol=1e-5)


def test_the_solver_stops_when_the_constraints_hold_and_says_if_they_do_not():
    views, _ = blobs()
    usual, strict, cut_short = (
        fed(views, **options)[1][-1].figures.solver
        for options in ({}, {"tolerance": 1e-5}, {"max_iterations": 5})
    )
    assert max(usual["residual"], usual["tensor_residual"]) <= 1e-3
    assert max(strict["residual"], strict["tensor_residual"]) <= 1e-5
    assert usual["converged"] == strict["converged"] == 1
    assert usual["iterations"] < strict["iterations"] < 50
    assert (cut_short["iterations"], cut_short["converged"]) == (5, 0)


def test_stand_in_rows_change_nothing(monkeypatch):
    views, _ = blobs(widths=(20, 16), noise=1.0)
    first, second = (shortened(view, WIDTH, np.random.default_rng(0))[0] for view in views)
    problem = (second, lambda span: [first[span, :WIDTH]] * 2, EmimcOptions(width=WIDTH))
    quick = solver.represent(*problem)[0]
    monkeypatch.setattr(solver, "LINEAR_PENALTY", 0)
    np.testing.assert_allclose(quick, solver.represent(*problem)[0], atol=1e-3)


def test_forgetting_follows_the_power_law_and_merging_keeps_the_plain_mean():
    rng = np.random.default_rng(0)
    layers = [Layer("", rng.normal(size=(n, 2)), 1.0 * (rng.random(n) < 0.7)) for n in (6, 7, 9, 9)]
    np.testing.assert_allclose(layer_weights(layers, 1), np.array([3, 4, 6, 12]) / 25)
    merged = bounded(bounded(layers, 3), 2)
    np.testing.assert_allclose(layer_weights(merged, 1), np.array([13, 12]) / 25)
    np.testing.assert_allclose(recalled(merged, 0, 9)[0], recalled(layers, 0, 9)[0], atol=1e-6)


def test_memory_is_bounded_however_many_views_come():
    views, truth = blobs(100, widths=[10] * 9)
    model, steps = fed(views, window=3)
    assert len(model.layers) == len(steps[-1].figures.view_weights) == 3
    assert accuracy(truth, steps[-1].labelling.labels) == 1


def test_only_the_transform_along_the_samples_gains_from_sorted_rows():
    views, truth = blobs(1_000, widths=(10, 10, 10), noise=2.5)
    by_class = np.argsort(truth, kind="stable")

    def gain(**options):
        shuffled, ordered = (
            fed([view[rows] for view in views], **options)[1][-1].labelling.labels
            for rows in (slice(None), by_class)
        )
        return accuracy(truth[by_class], ordered) - accuracy(truth, shuffled)

    assert abs(gain()) < 0.03
    assert gain(along_samples=True) > 0.1


def test_a_very_wide_sparse_view_is_clustered():
    views, truth = blobs(widths=(40,))
    words = sparse.csr_array(np.maximum(views[0], 0))
    wide = sparse.csr_array((words.data, words.indices * 7_919, words.indptr), (300, 400_000))
    assert accuracy(truth, fed([wide])[1][0].labelling.labels) > 0.95


@pytest.mark.parametrize(
    ("view", "ids", "cause"),
    [(np.zeros((2, 3)), [0, 1], "missing or zero"), (np.eye(2), ["x", "y"], "shares no item")],
)
def test_a_view_that_cannot_be_related_is_refused(view, ids, cause):
    model = ViewClusterer(CLUSTERS, "emimc")
    model.add_view(blobs()[0][0])
    with pytest.raises(InputError, match=cause):
        model.add_view(view, ids=ids)
    assert (model.n_steps_, len(model.ids_)) == (1, 300)
