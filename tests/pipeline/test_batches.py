import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from tests.support.items import assert_labelled_once, batches, cut, truth, views
from tests.support.topics import batch_message
from viewkeel.client import batch_messages
from viewkeel.pipeline.pools import batches as pool_module
from viewkeel.scoring import accuracy

TEXT, IMAGE = {"text": 6}, {"image": 4}
ACTIONS = ["wait", "commit", "restart", "whole", "text", "image"]


def sizes(partition):
    return [len(output["ids"]) for output in partition.labels()]


def test_rows_are_pooled_up_to_the_batch_size_and_the_rest_after_a_short_wait(warm):
    warm.send("s", *batches(range(300, 530), rows=70))
    assert sizes(warm)[3:] == [100, 100]
    warm.wait(0.06)
    assert sizes(warm)[3:] == [100, 100, 30]
    assert_labelled_once(warm.labels(), range(530))


def test_a_large_block_that_half_fills_a_batch_is_a_step_by_itself(warm, monkeypatch):
    monkeypatch.setattr(pool_module, "_COSTLY_TO_COPY", 1_000)
    for ids in (range(300, 460), range(460, 590), range(590, 660)):
        warm.send("s", *batches(ids, rows=10))
    assert sizes(warm)[3:] == [100, 60, 100, 100]
    assert_labelled_once(warm.labels(), range(660))


def test_a_backlog_makes_a_part_filled_batch_wait_longer(warm):
    warm.send("s", *batches(range(300, 310)))
    warm.wait(0.06, caught_up=False)
    warm.loop.commit()
    assert sum(sizes(warm)) == 300
    warm.wait(0.5, caught_up=False)
    assert sum(sizes(warm)) == 310


@pytest.mark.parametrize("batch_size", [1, 2000])
def test_a_trickle_warms_up_before_it_gets_labels(open_partition, batch_size):
    partition = open_partition(batch_size=batch_size)
    for message in batches(range(500), rows=1):
        partition.send("s", message)
        partition.wait(0.01)
    partition.settle()
    assert sizes(partition)[0] >= 50
    assert_labelled_once(partition.labels(), range(500))


def test_a_lone_row_is_not_held_for_ever(partition):
    partition.send("s", *batches(range(1)))
    partition.settle()
    assert [output["ids"] for output in partition.labels()] == [[0]]


def test_waiting_rows_survive_a_commit_and_a_crash(warm):
    warm.send("s", *batches(range(300, 450), rows=150))
    assert warm.journal.position == len(warm.log)
    warm.restart()
    warm.settle()
    assert_labelled_once(warm.labels(), range(450))


def test_views_from_separate_producers_are_joined_from_the_start(partition):
    partition.send("s", *batches(range(300), widths=TEXT))
    partition.wait(1)
    partition.send("s", *batches(range(299, -1, -1), rows=7, widths=IMAGE))
    partition.settle()
    assert_labelled_once(partition.labels(), range(300))
    assert partition.metrics()[0]["view_weights"].keys() == {"text", "image"}


def test_a_join_survives_a_crash_and_ends_when_the_views_have_come(warm):
    warm.send("s", *batches(range(300, 400), widths=TEXT))
    warm.loop.commit()
    warm.restart()
    warm.send("s", *batches(range(399, 299, -1), widths=IMAGE))
    assert_labelled_once(warm.labels(), range(400))


def test_an_item_whose_view_never_comes_is_labelled_with_what_has(warm):
    warm.send("s", *batches(range(300, 340), widths=TEXT), *batches(range(320, 360), widths=IMAGE))
    warm.wait(1)
    assert warm.labels()[-1]["ids"] == list(range(320, 340))
    warm.settle()
    assert_labelled_once(warm.labels(), range(360))


def test_a_view_that_has_stalled_is_not_waited_for(warm):
    warm.send("s", *batches(range(300, 3_300), widths=TEXT))
    warm.settle()
    warm.send("s", *batches(range(3_300, 3_400), widths=TEXT))
    assert_labelled_once(warm.labels(), range(3_400))


def test_a_view_of_nan_rows_is_not_waited_for(warm):
    ids = range(300, 400)
    warm.send("s", batch_message(ids, views(ids, TEXT) | {"image": np.full((100, 4), np.nan)}))
    assert_labelled_once(warm.labels(), range(400))


@pytest.mark.parametrize("widths", [TEXT, TEXT | IMAGE])
def test_a_repeated_id_is_another_item(warm, widths):
    warm.send("s", *batches([500, 500, 500], rows=1, widths=widths))
    warm.settle()
    assert_labelled_once(warm.labels(), [*range(300), 500, 500, 500])


@pytest.mark.parametrize("together", [1, 7, 100])
@pytest.mark.parametrize("interleaved", [True, False])
def test_each_sending_of_one_id_is_joined_with_itself(warm, together, interleaved):
    data = views(range(1000, 1050))
    messages = [batch_message([7], {name: data[name][[n]]}) for n in range(50) for name in data]
    for some in cut(messages if interleaved else messages[::2] + messages[1::2], together):
        warm.send("s", *[message | {"by_view": True} for message in some])
        if len(warm.log) % 3 == 0:
            warm.loop.commit()
            warm.restart()
    warm.settle()
    outputs = warm.labels()[3:]
    assert sum(sizes(warm)) == 350
    for name in data:
        alone = np.concatenate([output["by_view"][name] for output in outputs])
        assert accuracy(truth(range(1000, 1050)), alone) == 1


def test_a_lost_half_does_not_shift_the_later_sendings_of_its_id(warm):
    data = views(range(1000, 1030))
    for n in range(30):
        halves = ["text"] if n == 3 else ["text", "image"]
        warm.send("s", *(batch_message([7], {v: data[v][[n]]}) | {"by_view": True} for v in halves))
        warm.wait(0.5)
    assert sum(sizes(warm)) == 330
    for name in data:
        alone = np.concatenate([output["by_view"][name] for output in warm.labels()[3:]])
        assert accuracy(truth(range(1005, 1030)), alone[-25:]) == 1


def test_a_row_with_only_a_misspelt_view_is_refused_with_the_known_names(warm):
    misspelt = batches([900], widths={"txet": 6})[0]
    warm.send("s", misspelt, misspelt | {"learn": False}, *batches(range(300, 340)))
    warm.settle()
    assert [letter["ids"] for letter in warm.dead_letters()] == [[900], [900]]
    assert all("knows ['text', 'image']" in letter["detail"] for letter in warm.dead_letters())
    warm.send("s", *batches(range(340, 440)))
    assert_labelled_once(warm.labels(), range(440))


def test_a_method_that_gains_no_views_refuses_only_the_rows_with_one(open_partition):
    partition = open_partition(method="rtsc")
    partition.send("s", *batches(range(200)))
    partition.settle()
    partition.send(
        "s", *batches([900], widths=TEXT | IMAGE | {"sound": 5}), *batches(range(200, 240))
    )
    partition.settle()
    assert [letter["ids"] for letter in partition.dead_letters()] == [[900]]
    assert_labelled_once(partition.labels(), range(240))


def test_a_new_view_whose_first_row_has_the_wrong_width_gives_way(warm):
    warm.send("s", *batches([300], widths=TEXT | IMAGE | {"sound": 9}))
    warm.settle()
    warm.send("s", *batches(range(301, 600), widths=TEXT | IMAGE | {"sound": 5}))
    warm.settle()
    assert [event["view"] for event in warm.events("view-added")] == ["sound"]
    assert_labelled_once(warm.labels(), range(600))


def test_a_new_view_from_its_own_producer_is_learned(warm):
    for ids in cut(range(300, 700), 50):
        warm.send("s", *batches(ids, widths={"sound": 5}), *batches(ids))
    warm.settle()
    assert [event["view"] for event in warm.events("view-added")] == ["sound"]
    assert_labelled_once(warm.labels(), range(700))


def test_sparse_dense_and_absent_blocks_of_a_view_make_one_batch(warm):
    some = range(300, 330)
    warm.send("s", *batch_messages({"text": sparse.csr_array(views(some)["text"])}, some))
    warm.send("s", *batches(range(330, 360), widths=TEXT), *batches(range(350, 370), widths=IMAGE))
    warm.settle()
    assert_labelled_once(warm.labels(), range(370))


def test_a_request_not_to_learn_leaves_the_model_as_it_was(warm):
    before, ids = warm.journal.manifests["s"], range(1000, 1050)
    warm.send("s", batch_message(ids, views(ids)) | {"learn": False, "by_view": True})
    answer = warm.labels()[-1]
    assert (answer["learned"], answer["step"], answer["ids"]) == (False, before.step, list(ids))
    assert accuracy(truth(ids), np.array(answer["by_view"]["image"])) > 0.9
    assert warm.journal.manifests["s"] == before


def test_a_question_during_warm_up_waits_for_the_model(partition):
    question = batches(range(1000, 1010))[0] | {"learn": False}
    partition.send("s", *batches(range(200)), question)
    partition.settle()
    assert partition.labels()[-1]["ids"] == question["ids"]
    assert min(partition.labels()[-1]["labels"]) >= 0


def test_each_step_has_a_metrics_message(warm):
    steps = [
        (m["step"], m["rows"], sum(m["cluster_sizes"].values()) + m["outliers"])
        for m in warm.metrics()
    ]
    assert steps == [(1, 100, 100), (2, 100, 100), (3, 100, 100)]


def test_a_waiting_question_of_another_width_does_not_spoil_a_restore(partition):
    question = batches(range(1000, 1001), widths=TEXT | {"image": 3})[0] | {"learn": False}
    partition.send("s", *batches(range(200), widths=TEXT))
    partition.send("s", question)
    partition.send("s", *batches(range(200), widths=IMAGE))
    partition.loop.commit()
    partition.restart()
    partition.settle()
    assert_labelled_once(partition.labels(), range(200))
    assert [letter["reason"] for letter in partition.dead_letters()] == ["shape"]


def test_a_question_does_not_overtake_the_rows_that_start_its_stream(partition):
    question = batches(range(1000, 1001))[0] | {"learn": False}
    partition.send("s", question, *batches(range(200)), question)
    partition.settle()
    assert not partition.dead_letters()


def test_filling_in_for_a_wide_view_is_bounded(warm, monkeypatch):
    monkeypatch.setattr(pool_module, "_MOST_STEP_BYTES", 100_000)
    warm.send("s", *batches([300], widths=TEXT | IMAGE | {"wide": 1000}), *batches(range(301, 400)))
    warm.settle()
    assert sizes(warm)[3] == 100_000 // (4 * 1010)
    assert sum(sizes(warm)) == 400


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(1, 150)), max_size=12))
@settings(max_examples=25)
def test_every_row_gets_one_label_whatever_happens_between(open_partition, script):
    partition, sent = open_partition(), 0
    for action, amount in script:
        if action == "wait":
            partition.wait(amount / 50, caught_up=amount % 2)
        elif action == "commit":
            partition.loop.commit()
        elif action == "restart":
            partition.restart()
        else:
            widths = {"whole": TEXT | IMAGE, "text": TEXT, "image": IMAGE}[action]
            partition.send("s", *batches(range(sent, sent + amount), rows=7, widths=widths))
            sent += amount
    partition.settle()
    assert sorted(item for output in partition.labels() for item in output["ids"]) == [*range(sent)]


def test_a_large_part_filled_batch_is_labelled_rather_than_stored(partition):
    wide = {"wide": 4000}
    partition.send("s", *batches(range(100), widths=wide))
    partition.settle()
    partition.send("s", *batches(range(100, 290), rows=38, widths=wide))
    assert sizes(partition) == [100, 100, 90]
    assert not partition.journal.manifests["s"].waiting


def test_a_producer_that_waits_for_its_first_labels_gets_them_after_a_lull(partition):
    partition.send("s", *batches(range(40)))
    partition.wait(partition.settings.warmup_wait / 5)
    assert_labelled_once(partition.labels(), range(40))
