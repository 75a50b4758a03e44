"""A `views` stream takes new items and questions too."""

import numpy as np
import pytest

from tests.model.promises.topics import started
from tests.support.blobs import blobs
from viewkeel import ViewClusterer
from viewkeel.model import parameters as tuned
from viewkeel.scoring import accuracy
from viewkeel.state.packing import pack

ITEMS = 2_000

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("form", ["batch", "view"])
@pytest.mark.parametrize("clusters", ["auto", 20])
def test_single_new_items_change_no_old_label(clusters, form):
    consumer, topics = started(ViewClusterer, clusters, ITEMS, noise=1.3)
    model = consumer.model
    before = model.labels_of(range(ITEMS))
    for item in range(ITEMS, ITEMS + 50):
        row = topics.draw(1)[0]
        asked = model.predict({"text": row})
        consumer.learn(row, [item]) if form == "batch" else consumer.add_view(row, ids=[item])
        assert model.labels_of([item]) == asked
        assert form == "view" or model.ids_ == [item]
    np.testing.assert_array_equal(model.labels_of(range(ITEMS)), before)


def test_the_published_labels_keep_a_copy_of_the_table_current():
    consumer, topics = started(ViewClusterer, rows=300, noise=1.3)
    model = consumer.model
    copy = dict(zip(model.ids_, model.labels_.tolist(), strict=True))
    for newest in range(8, 20):
        consumer.learn(topics.draw(100, range(newest, -1, -1))[0])
        listed = list(zip(model.ids_, model.labels_.tolist(), strict=True))
        assert all(copy[item] != label for item, label in listed[100:])
        copy.update(listed)
        assert model.labels_of(list(copy)).tolist() == list(copy.values())


def test_a_question_is_answered_under_the_tables_ids_and_changes_nothing():
    consumer, topics = started(ViewClusterer)
    model, (rows, truth) = consumer.model, topics.draw(500)
    before = list(map(bytes, pack(model._model)))
    labels = model.predict({"text": rows})
    assert list(map(bytes, pack(model._model))) == before
    assert accuracy(truth, labels) > 0.97
    assert np.mean(consumer.learn(rows) == labels) > 0.99


def test_a_view_that_began_with_few_items_is_not_kept_raw_for_long():
    consumer, topics = started(ViewClusterer, rows=6_000)
    consumer.add_view(topics.draw(10)[0], "title", ids=range(10))
    rows = topics.draw(tuned.RAW_ITEMS)[0]
    consumer.learn({"text": rows, "title": rows})
    assert [layer.raw for layer in consumer.model._model.layers] == [None, None]


@pytest.mark.parametrize("items", [1, 3, 5, 25])
def test_a_view_of_a_few_items_does_not_hurt(items):
    (first, second), truth = blobs(1_200, widths=(64, 48), clusters=5)
    model = ViewClusterer()
    model.add_view(first[:1_000], name="a", ids=range(1_000))
    model.add_view(second[:items], name="b", ids=range(items))
    assert accuracy(truth[1_000:], model.predict({"a": first[1_000:], "b": second[1_000:]})) > 0.97
