"""An ID changes its meaning only by an event, whether the rows or the settings are the cause."""

import pytest

from tests.model.consumer import Consumer, followed_shares, kinds
from tests.model.promises.topics import Topics, started
from viewkeel import ViewClusterer
from viewkeel.scoring import accuracy

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["live", "reloaded"])
def change(request, tmp_path):
    """Changes the settings and takes a small step. Returns the probe's labels, and the events."""

    def changed(consumer, probe, **settings):
        before = consumer.model.predict(probe)
        if request.param == "reloaded":
            consumer.model.save(tmp_path / "model")
            consumer.model = type(consumer.model).load(tmp_path / "model")
        consumer.model.set_params(**settings)
        consumer.take_events()
        consumer.learn({name: data[:5] for name, data in probe.items()})
        after, events = consumer.model.predict(probe), consumer.take_events()
        assert min(followed_shares(before, after, events).values()) > 0.5
        return after, events

    return changed


@pytest.mark.parametrize("clusters", ["auto", 12, 30])
def test_no_id_loses_its_rows_without_an_event(clusterer, clusters, request):
    """The topics overlap, and no count fits them well."""
    if (clusterer, clusters) == (ViewClusterer, 30):
        reason = "Events follow the stored items, and a cluster of seven says little of others"
        request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
    consumer, topics = Consumer(clusterer(clusters)), Topics(noise=1.3, themes=5)
    probe = {"text": topics.draw(3_000, range(20))[0]}
    consumer.begin(topics.draw(200, range(20))[0])
    for _ in range(12):
        before, _ = consumer.model.predict(probe), consumer.take_events()
        consumer.learn(topics.draw(250, range(20))[0])
        shares = followed_shares(before, consumer.model.predict(probe), consumer.events)
        assert min(shares.values()) > 0.5


def test_a_steady_stream_raises_no_event(clusterer):
    consumer, topics = started(clusterer)
    consumer.learn(topics.draw(6_000)[0], size=200)
    assert consumer.events == []


def test_a_changed_count_regroups(clusterer, change):
    consumer, topics = started(clusterer, 8, themes=4)
    rows, truth = topics.draw(1_000)
    labels, events = change(consumer, {"text": rows}, n_clusters=4)
    assert kinds(events) == ["merge"] * 4
    assert accuracy(truth % 4, labels) > 0.97
    labels, events = change(consumer, {"text": rows}, n_clusters=8)
    assert kinds(events) == ["split"] * 4
    assert accuracy(truth, labels) > 0.97


def test_a_count_may_be_set_free(clusterer, change):
    consumer, topics = started(clusterer, 3)
    rows, truth = topics.draw(1_000)
    labels, events = change(consumer, {"text": rows}, n_clusters="auto")
    assert "split" in kinds(events)
    assert len(consumer.live) == 8
    assert accuracy(truth, labels) > 0.97


def test_a_changed_granularity_regroups(clusterer, change):
    consumer, topics = Consumer(clusterer(granularity="coarse")), Topics(themes=4)
    consumer.begin(topics.draw(2_000, range(24))[0], size=500)
    probe, coarse = {"text": topics.draw(1_000, range(24))[0]}, len(consumer.live)
    assert "split" in kinds(change(consumer, probe, granularity="fine")[1])
    fine = len(consumer.live)
    assert "merge" in kinds(change(consumer, probe, granularity="coarse")[1])
    assert fine > max(coarse, len(consumer.live))


def test_changed_view_weights_regroup(clusterer, change):
    text, image = Topics(0), Topics(1)
    consumer = Consumer(clusterer(4, view_weights={"text": 1, "image": 0}))
    consumer.begin({"text": text.draw(1_500, range(4))[0], "image": image.draw(1_500, range(4))[0]})
    (words, subjects), (pixels, scenes) = text.draw(800, range(4)), image.draw(800, range(4))
    probe = {"text": words, "image": pixels}
    assert accuracy(subjects, consumer.model.predict(probe)) > 0.97
    labels, events = change(consumer, probe, view_weights={"text": 0, "image": 1})
    assert events
    assert accuracy(scenes, labels) > 0.97
    assert consumer.model.view_weights_ == {"text": 0, "image": 1}


def test_settings_that_are_set_again_change_nothing(clusterer):
    consumer, topics = started(clusterer)
    consumer.model.set_params(n_clusters="auto", granularity="medium", view_weights={})
    consumer.learn(topics.draw(5)[0])
    assert (consumer.events, consumer.model.figures_.solver) == ([], {})
