"""Views may be useless, weighted, stalled or swapped."""

import numpy as np
import pytest

from tests.model.consumer import Consumer, kinds
from tests.model.promises.topics import COLUMNS, USUAL_TOPICS, Topics, started
from viewkeel import BatchClusterer
from viewkeel.model import parameters as tuned
from viewkeel.model.outcome import Event
from viewkeel.scoring import accuracy

SIDE_COLUMNS = {
    "normal": lambda rng, rows: rng.normal(size=(rows, 3)),
    "long-tailed": lambda rng, rows: rng.lognormal(0, 3, size=(rows, 3)),
    "categories": lambda rng, rows: np.eye(3)[rng.integers(3, size=rows)],
    "constant": lambda rng, rows: np.ones((rows, 3)),
}

pytestmark = pytest.mark.filterwarnings("error")


class TwoViews:
    def __init__(self):
        self.text, self.image = Topics(0), Topics(1)

    def draw(self, rows, names=("text", "image")):
        text, truth = self.text.draw(rows)
        views = {"text": text, "image": self.image.rows(truth)}
        return {name: views[name] for name in names}


def encoded_anew(rows):
    turn = np.linalg.qr(np.random.default_rng(7).normal(size=(COLUMNS, COLUMNS)))[0]
    return rows @ turn.astype(np.float32)


def view_events(events):
    return [event for event in events if event.view]


@pytest.mark.parametrize("kind", SIDE_COLUMNS)
def test_irrelevant_side_columns_cost_nothing(clusterer, kind):
    text, truth = Topics(noise=1.5).draw(3_000)
    side = SIDE_COLUMNS[kind](np.random.default_rng(1), 3_000)

    def score(views):
        consumer = Consumer(clusterer(USUAL_TOPICS))
        consumer.begin({name: data[:1_500] for name, data in views.items()}, size=500)
        return accuracy(truth, consumer.model.predict(views))

    assert score({"text": text, "side": side}) > score({"text": text}) - 0.01


def test_a_users_weights_are_used_as_given(clusterer):
    consumer = Consumer(clusterer(view_weights={"text": 1, "image": 0.25}))
    consumer.begin(TwoViews().draw(600))
    assert consumer.model.view_weights_ == pytest.approx({"text": 0.8, "image": 0.2})


def test_a_view_of_weight_zero_has_no_say(clusterer):
    consumer, source = Consumer(clusterer(view_weights={"image": 0})), TwoViews()
    consumer.begin(source.draw(600))
    probe = source.draw(500)
    usual = consumer.model.explain(probe)
    for image in (probe["image"][::-1], 1e20 * probe["image"], None):
        found = consumer.model.explain(probe | {"image": image})
        np.testing.assert_array_equal(found.labels, usual.labels)
        np.testing.assert_allclose(found.confidence, usual.confidence, atol=0.01)


def test_a_stalled_view_is_not_forgotten(clusterer):
    consumer, source = Consumer(clusterer()), TwoViews()
    consumer.begin(source.draw(1_000))
    probe, _ = source.draw(500), consumer.take_events()
    before = consumer.model.predict(probe)
    consumer.learn(source.draw(12_000, ["image"]), size=1_000)
    assert np.mean(consumer.model.predict({"text": probe["text"]}) == before) > 0.97
    assert np.mean(consumer.learn(probe) == before) > 0.97
    assert consumer.events == []


def test_a_view_is_retired_after_its_lifetime(monkeypatch):
    monkeypatch.setattr(tuned, "LIFETIME_ROWS", 2_000)
    consumer, source = Consumer(BatchClusterer()), TwoViews()
    consumer.begin(source.draw(1_000))
    consumer.take_events()
    consumer.learn(source.draw(2_500, ["image"]), size=500)
    assert consumer.events == [Event("view-retired", view="text")]
    assert consumer.model.view_weights_ == {"image": 1}


@pytest.mark.parametrize("size", [50, 500])
@pytest.mark.parametrize("clusters", ["auto", USUAL_TOPICS])
def test_a_swapped_encoder_is_named_and_swapping_back_revives_the_old_ids(clusters, size):
    consumer, topics = started(clusters=clusters)
    (probe, truth), old = topics.draw(500), set(consumer.live)
    before = consumer.model.predict({"text": probe})

    consumer.learn(encoded_anew(topics.draw(1_500)[0]), size=size)
    swapped = consumer.model.predict({"text": encoded_anew(probe)})
    assert view_events(consumer.take_events()) == [Event("view-changed", view="text")]
    assert accuracy(truth, swapped) > 0.95
    assert old.isdisjoint(swapped)
    assert old <= consumer.dormant

    consumer.learn(topics.draw(1_500)[0], size=size)
    assert view_events(consumer.events) == [Event("view-changed", view="text")]
    assert old <= {event.label for event in consumer.events if event.kind == "revival"}
    assert np.mean(consumer.model.predict({"text": probe}) == before) > 0.95


@pytest.mark.parametrize("size", [10, 500])
def test_a_shift_so_large_that_all_rows_look_alike_is_followed(size):
    consumer, topics = started(rows=6_000)
    probe = topics.draw(500)[0]
    before = consumer.model.predict({"text": probe})
    consumer.learn(topics.draw(500)[0] + 3, size=size)
    assert np.mean(consumer.model.predict({"text": probe + 3}) == before) > 0.95


def test_one_swapped_encoder_of_two_is_learned_anew_under_the_same_ids():
    consumer, source = Consumer(BatchClusterer()), TwoViews()
    consumer.begin(source.draw(2_000), size=500)
    probe, later, _ = source.draw(500), source.draw(1_500), consumer.take_events()
    before = consumer.model.predict(probe)
    consumer.learn(later | {"image": encoded_anew(later["image"])}, size=250)
    assert consumer.events == [Event("view-changed", view="image")]
    alone = consumer.model.predict({"image": encoded_anew(probe["image"])})
    assert np.mean(alone == before) > 0.95


def test_a_wave_of_new_topics_is_no_change_of_view():
    consumer, topics = started()
    consumer.learn(topics.draw(1_000, range(50, 53))[0], size=250)
    assert kinds(consumer.events) == ["birth"] * 3
