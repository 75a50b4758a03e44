import numpy as np
import pytest
from scipy import sparse

from tests.reference import rtsc as plain
from tests.support.blobs import blobs
from viewkeel import BatchClusterer
from viewkeel.errors import InputError
from viewkeel.model.linalg import unit_rows
from viewkeel.model.papers.rtsc import graph
from viewkeel.model.papers.rtsc.align import match_centres
from viewkeel.model.papers.rtsc.knowledge import select_diverse
from viewkeel.model.papers.rtsc.model import Rtsc
from viewkeel.model.papers.rtsc.prepare import fit_scaling, joined, split
from viewkeel.model.spec import ModelSpec
from viewkeel.scoring import accuracy

CLUSTERS, ANCHORS = 4, 8


def solved(views):
    """The tuned graph, and the first links and prepared views that it came from."""
    batch = dict(enumerate(views))
    scalings = {name: fit_scaling(view) for name, view in batch.items()}
    rows, rng = joined(batch, scalings), np.random.default_rng(0)
    start, blocks = graph.first_links(rows, ANCHORS, rng), split(rows, scalings)
    return graph.learn_graph(blocks, start, CLUSTERS, rng), start, blocks


def stream(model, views, batches=4):
    parts = np.array_split(np.arange(views[0].shape[0]), batches)
    return np.concatenate([model.partial_fit_predict([v[rows] for v in views]) for rows in parts])


def rtsc(clusters=CLUSTERS, **options):
    return BatchClusterer(clusters, "rtsc", options=options)


@pytest.mark.parametrize("seed", range(3))
def test_the_graph_matches_the_transcription(seed):
    views, _ = blobs(noise=1.2, seed=seed)
    tuned, start, _ = solved(views)
    padded = plain.PlainRtsc(CLUSTERS).prepare(views)
    anchors, links, weights, losses, labels = plain.solve(padded, start.T.astype(float), CLUSTERS)
    np.testing.assert_allclose(tuned.links, links.T, atol=1e-3)
    np.testing.assert_allclose(tuned.view_weights, weights, atol=1e-4)
    np.testing.assert_allclose(tuned.losses, losses, atol=1e-3)
    for basis, expected in zip(tuned.anchors, anchors, strict=True):
        np.testing.assert_allclose(basis, expected[: len(basis)], atol=1e-3)
    assert accuracy(labels, tuned.clusters) == 1


def test_a_whole_stream_agrees_with_the_transcription():
    views, _ = blobs(1_200, noise=1.0)
    expected = stream(plain.PlainRtsc(CLUSTERS, size=100), views)
    assert accuracy(expected, stream(rtsc(memory=100), views)) > 0.98


def test_the_constraints_hold():
    result = solved(blobs(noise=1.2)[0])[0]
    for basis in result.anchors:
        # A narrow view's anchors are the top of an orthonormal matrix.
        gram = basis.T @ basis if len(basis) >= ANCHORS else basis @ basis.T
        np.testing.assert_allclose(gram, np.eye(len(gram)), atol=1e-5)
    for shares in (result.links, result.view_weights):
        assert shares.min() >= 0
        np.testing.assert_allclose(shares.sum(axis=-1), 1, atol=1e-5)
    components = plain.components(result.links.T)
    assert components.max() + 1 == CLUSTERS
    assert accuracy(components, result.clusters) == 1
    assert result.solver["fallbacks"] == 0


def test_a_missed_search_falls_back_to_k_means_and_is_counted(monkeypatch):
    monkeypatch.setattr(graph, "MOST_TRIES", 1)
    views, truth = blobs(noise=1.0)
    result = solved(views)[0]
    assert plain.components(result.links.T).max() + 1 < CLUSTERS
    assert result.solver["fallbacks"] == 1
    assert accuracy(truth, result.clusters) > 0.9


def test_an_anchor_with_no_sample_is_no_cluster():
    links = np.float32([[0, 0.5, 0.5, 0, 0], [0, 0, 0, 0, 1], [0, 0, 1, 0, 0]])
    assert graph._components(links).tolist() == [0, 1, 0]


def test_duplicate_rows_fall_into_their_clusters():
    views, truth = blobs(noise=0)
    assert accuracy(truth, stream(rtsc(), views)) == 1


def test_a_noisy_view_gets_the_least_weight():
    views, _ = blobs(widths=(30, 30))
    noise = np.random.default_rng(1).normal(size=(300, 30)).astype(np.float32)
    weights = solved([*views, noise])[0].view_weights
    assert weights[2] < weights[:2].min() / 2


@pytest.mark.parametrize("count", [10, 150, 600])
def test_the_diverse_choice_matches_the_all_pairs_search(count):
    points = np.random.default_rng(0).normal(size=(705, 6))
    expected = plain.select(points.T, 5, 5 + count)[5:] - 5
    np.testing.assert_array_equal(select_diverse(points[5:], points[:5], count), expected)


def test_the_diverse_choice_passes_over_a_crowd_of_good_samples():
    rng = np.random.default_rng(0)
    crowd, others = 1 + 0.01 * rng.normal(size=(500, 6)), rng.normal(size=(500, 6))
    chosen = select_diverse(np.vstack([crowd, others]), np.zeros((0, 6)), 50)
    assert len(chosen) == 50
    assert chosen[chosen < 500].tolist() == [0]


def test_alignment_matches_the_transcription_and_keeps_the_first_centres():
    rng = np.random.default_rng(0)
    first, order = rng.normal(size=(6, 9)), rng.permutation(6)
    centres = first[order] + 0.3 * rng.normal(size=first.shape)
    ids, consensus, quality = match_centres(centres, first)
    assert ids.tolist() == order.tolist() == plain.align(centres, first).tolist()
    np.testing.assert_array_equal(consensus, first)
    assert 0.8 < quality < 1


@pytest.mark.parametrize(
    ("options", "size", "has_anchors"),
    [
        ({}, 60, True),
        ({"knowledge_base": False}, 0, False),
        ({"diversity": False}, 60, True),
        ({"remember_anchors": False}, 60, False),
    ],
)
def test_the_knowledge_base_and_its_ablations(options, size, has_anchors):
    model = Rtsc(spec=ModelSpec(CLUSTERS, "rtsc", options={"memory": 60, **options}))
    views, truth = blobs(600)
    labels = [
        model.update(dict(zip("abc", (v[rows] for v in views), strict=True)), rows.tolist())
        for rows in np.split(np.arange(600), 3)
    ]
    assert accuracy(truth, np.concatenate([step.labelling.labels for step in labels])) > 0.95
    assert len(model.knowledge.rows) == size
    assert (len(model.knowledge.ids) < size) == has_anchors


def test_a_trickle_warms_up_and_keeps_its_ids():
    views, truth = blobs(80)
    model = rtsc()
    labels = stream(model, views, batches=80)
    waited = ANCHORS - 1
    assert (labels[:waited] == -1).all()
    assert accuracy(truth[waited:], labels[waited:]) > 0.85


def test_identical_rows_never_warm_it_and_do_not_pile_up():
    model = Rtsc(spec=ModelSpec(CLUSTERS, "rtsc"))
    for _ in range(3):
        step = model.update({"a": np.ones((300, 3), np.float32)}, list(range(300)))
    assert (step.labelling.labels == -1).all()
    assert len(model.waiting["a"]) == len(model.waiting_ids) == model.warmup_rows


def test_a_very_wide_sparse_view_is_clustered():
    views, truth = blobs(widths=(40,))
    words = sparse.csr_array(np.maximum(views[0], 0))
    wide = sparse.csr_array((words.data, words.indices * 7_919, words.indptr), (300, 400_000))
    assert accuracy(truth, stream(rtsc(), [wide])) > 0.95


def test_a_view_that_is_absent_for_good_loses_its_weight_with_its_last_sample():
    views, truth = blobs(600)
    model = rtsc(knowledge_base=False)
    first = model.partial_fit_predict([view[:300] for view in views])
    second = model.partial_fit_predict([view[300:] for view in views[:2]])
    assert model.view_weights_["view2"] == 0
    assert accuracy(truth, np.append(first, second)) > 0.95


def test_a_new_view_is_refused():
    views, _ = blobs()
    model = rtsc()
    model.partial_fit_predict(views[:2])
    with pytest.raises(InputError, match="'view2' is new"):
        model.partial_fit_predict(views)


def test_the_simplex_projection_matches_the_transcription():
    points = (
        unit_rows(np.random.default_rng(0).normal(size=(50, 7))) * np.logspace(-2, 6, 50)[:, None]
    )
    projected = graph.onto_simplex(points.astype(np.float32))
    np.testing.assert_allclose(projected, plain.simplex(points.T).T, atol=1e-5)
