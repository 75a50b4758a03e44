"""The benchmark's scenarios, on data small enough to run every time."""

import numpy as np
import pytest

from benchmarks import scenarios
from benchmarks.harness import LabelledSet
from benchmarks.harness.images import digits
from benchmarks.scenarios import Ours, Trial
from tests.support.blobs import blobs
from viewkeel.model import parameters as tuned

BLOBS = LabelledSet("blobs", *blobs(2_000, widths=(12, 30, 16), clusters=10, noise=0.6))
DIGITS = LabelledSet("digits", *digits())


def play(scenario, data=BLOBS):
    """The scenario's figures, and the model."""
    trial = Trial(Ours, data, 0)
    return list(scenario(trial).values()), trial.model


def kinds(model):
    """Of the events since the first ten births."""
    return [event.kind for event in model.events[10:]]


def test_a_new_concept_gets_a_new_id_and_the_others_keep_theirs():
    figures, model = play(scenarios.new_concept)
    assert min(figures) > 97
    assert [(event.kind, event.label) for event in model.events[9:]] == [("birth", 9)]


def test_an_absent_class_goes_dormant_and_gets_its_id_back():
    (kept,), model = play(scenarios.long_absence)
    assert kept > 97
    assert kinds(model) == ["dormant", "revival"]


@pytest.mark.parametrize(("data", "least"), [(BLOBS, 97), (DIGITS, 70)], ids=["blobs", "digits"])
def test_a_stream_that_opens_with_two_classes_ends_sound(data, least):
    (accuracy,), model = play(scenarios.two_classes_first, data)
    assert accuracy > least
    assert {"birth", "merge"} <= set(kinds(model))


def test_no_id_passes_to_another_class_in_a_sorted_file():
    assert min(play(scenarios.sorted_by_class)[0]) > 97


@pytest.mark.parametrize("scenario", [scenarios.slow_drift, scenarios.sudden_shift])
def test_ids_follow_a_view_that_moves(scenario):
    (accuracy,), model = play(scenario)
    assert accuracy > 97
    assert kinds(model) == []


def test_ids_follow_clusters_that_each_move_their_own_way():
    rng, model, labels = np.random.default_rng(0), Ours(BLOBS, 0), []
    ways = [rng.normal(size=(10, view.shape[1])) for view in BLOBS.views]
    for step in range(40):
        batch = BLOBS.shuffled(step, 200)
        moved = [v + step / 25 * way[batch.truth] for v, way in zip(batch.views, ways, strict=True)]
        labels.append(model.learn(moved)[np.unique(batch.truth, return_index=True)[1]])
    assert (labels[0] == labels[-1]).all()
    assert kinds(model) == []


def test_a_sudden_shift_shows_in_the_drift_figure():
    trial = Trial(Ours, DIGITS, 0)
    trial.feed(5)
    assert trial.model.model.figures_.drift < 0.1
    trial.feed(1, change=lambda views, _: [view + 1 for view in views])
    assert trial.model.model.figures_.drift > 0.5


def test_missing_views_cost_little():
    (whole, gaps), _ = play(scenarios.missing_views)
    assert gaps > whole - 3 > 94


def test_a_view_is_gained_and_another_retired_under_the_same_ids(monkeypatch):
    monkeypatch.setattr(tuned, "LIFETIME_ROWS", 3_000)
    (kept,), model = play(scenarios.changing_encoders)
    assert kept >= 95
    changes = [(event.kind, event.view) for event in model.events[10:]]
    assert changes == [("view-added", "view0"), ("view-retired", "view2")]


def test_a_view_that_turns_to_noise_loses_its_weight():
    (accuracy, weight), model = play(scenarios.view_turns_to_noise)
    assert (accuracy > 97, weight < 5, kinds(model)) == (True, True, ["view-changed"])


ALIKE = pytest.mark.xfail(strict=True, reason="These outliers resemble each other, and get an ID")


@pytest.mark.parametrize(
    "data", [BLOBS, pytest.param(DIGITS, marks=ALIKE)], ids=["blobs", "digits"]
)
def test_outliers_get_no_cluster_and_clean_rows_do(data):
    (clean, caught), model = play(scenarios.outliers, data)
    assert (clean < 1, caught > 90, kinds(model)) == (True, True, [])


def test_confidence_ranks_errors():
    (auroc, surer, other), _ = play(scenarios.confidence, DIGITS)
    assert auroc > 60
    assert surer > other + 5
