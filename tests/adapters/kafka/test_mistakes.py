"""What producers get wrong costs them only the rows concerned."""

import numpy as np
from confluent_kafka import Producer

from tests.support.items import assert_labelled_once, batches, slices, truth, views, wide_batches
from tests.support.topics import batch_message, view_message
from viewkeel.scoring import accuracy


def labels_of(topics, stream, rows):
    outputs = topics.wait_for_labels(rows, stream)
    return np.concatenate([output["labels"] for output in outputs])


def test_one_id_sent_again_and_again_in_one_poll(run, feed, topics):
    worker = run(join_wait=0.5)
    feed.send_and_check()
    data = views(range(1000, 1050))
    worker.freeze()
    topics.send("s", *(batch_message([7], {v: data[v][[n]]}) for n in range(50) for v in data))
    worker.thaw()
    labels_of(topics, "s", 250)
    topics.send("s", *batches(range(200, 300)))
    outputs = topics.reader("labels").until(lambda found: 299 in found[-1]["ids"])
    labels = np.concatenate([output["labels"] for output in outputs])
    assert len(labels) == 350
    assert accuracy(truth([*range(200), *range(1000, 1050), *range(200, 300)]), labels) > 0.95


def test_a_stray_slice_enters_no_later_view(run, topics):
    ids = np.arange(200)
    old = slices("a", ids.tolist())
    # Other clusters for the same ids.
    rows = views(ids + 1000, {"a": 5})["a"]
    new = [view_message("a", 200, ids[n::-1][:50].tolist(), rows[n::-1][:50]) for n in ids[49::50]]
    topics.create("input", 1)
    topics.send("s", *old, old[0], *new[1:], new[0])
    run()
    assert accuracy(truth(ids + 1000), labels_of(topics, "s", 400)[200:]) > 0.95
    assert [letter["origin"]["offset"] for letter in topics.read("dead-letter")] == [4]


def test_a_wrong_first_row_and_a_misspelt_view(run, feed, topics):
    run()
    topics.send("s", *batches([999], widths={"text": 7}))
    topics.send("other", *slices("a", [999]))
    first = topics.wait_for_labels(2)
    for stream in ("s", "other"):
        topics.send(stream, *batches(range(200)))
        assert_labelled_once(topics.wait_for_labels(201, stream, 20)[1:], range(200))
    resets = {event["lineage"] for event in topics.read("events") if event["kind"] == "reset"}
    assert resets == {output["lineage"] for output in first}

    topics.send("s", *batches([500], widths={"txet": 6}), batches([501])[0] | {"lern": False})
    letters = topics.reader("dead-letter").until(lambda found: len(found) == 2, 20)
    details = {letter["ids"][0]: letter["detail"] for letter in letters}
    assert "knows ['text', 'image']" in details[500]
    assert "Remedy" in details[501]


def test_a_large_compressed_message_is_passed_on_to_its_streams_partition(run, topics):
    topics.create("input", 2)
    run()
    topics.send("s", *wide_batches(range(200)), partition=0)
    topics.wait_for_labels(200)
    compressing = {"compression.type": "zstd", "message.max.bytes": 2**22}
    topics.producer = Producer(topics.settings | compressing)
    topics.send("s", *wide_batches(range(200, 500), rows=300), partition=1)
    assert_labelled_once(topics.wait_for_labels(500, timeout=20), range(500))


def test_keys_by_item_are_named_block_nothing_and_can_be_reset(run, feed, topics, model_command):
    worker = run(max_streams=15)
    for item in range(20):
        topics.send(f"order-{item}", batches([item])[0] | {"ids": [f"order-{item}"]})
    topics.wait_for_labels(15)
    assert "keyed by item id" in worker.log()
    assert worker.metric("viewkeel_keyed_by_item") == 1
    feed.send_and_check()

    assert len(model_command("reset", "--pattern", "order-*", "--dry-run").split()) == 14
    assert "14 streams" in model_command("reset", "--pattern", "order-*")
    assert "fits" in model_command("reset", "--pattern", "order-*", fails=True)
    feed.send_and_check()


def test_a_stream_that_never_learned_expires_with_its_checkpoint(run, feed, topics, model_command):
    worker = run(unlearned_timeout=2)
    topics.send("lone", *batches([1]))
    feed.send_and_check()
    topics.reader("events").until(lambda events: events[-1:] and events[-1]["kind"] == "reset")
    assert worker.stop() == 0
    assert len(model_command("list").splitlines()) == len([*worker.state_dir.iterdir()]) == 1
