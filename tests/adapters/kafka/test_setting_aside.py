"""One stream cannot be served. The others go on, and its rows wait for it."""

import msgpack
import pytest
from confluent_kafka import TopicPartition

from tests.adapters.kafka.conftest import Feed
from tests.support.items import assert_labelled_once, batches


def assert_set_aside(worker, cause):
    worker.wait_for(lambda: worker.metric("viewkeel_streams_set_aside") == 1, "it was set aside")
    (record,) = [record for record in worker.records() if record["event"] == "stream set aside"]
    assert (record["stream"], cause in record["cause"]) == ("s", True)


def test_a_changed_method(run, feed, topics, tmp_path):
    other, config = Feed(topics, "other"), tmp_path / "changed.toml"
    config.write_text('[streams.s]\nmethod = "rtsc"')
    worker = run()
    feed.send_and_check()
    worker.stop()

    worker = run("--config", config)
    assert_set_aside(worker, "built with method = auto")
    feed.send()
    other.send_and_check()
    worker.stop()

    worker = run()
    feed.send_and_check()
    other.send_and_check()
    assert worker.metric("viewkeel_streams_set_aside") == 0
    assert not topics.read("dead-letter")


def test_damaged_state_is_replaced_by_its_own_export(run, feed, topics, model_command, tmp_path):
    other, export = Feed(topics, "other"), tmp_path / "s.ckpt"
    worker = run()
    feed.send_and_check()
    worker.stop()
    model_command("export", export, "--stream", "s")
    topics.admin.delete_topics([topics.name("state")])[topics.name("state")].result(30)

    worker, reader = run(), run("--read-only")
    feed.send()
    assert_set_aside(worker, "checksum")
    reader.wait_ready()
    topics.send("s", *batches([1]), kind="queries")
    assert "checksum" in topics.reader("dead-letter").until(len)[0]["detail"]
    assert_set_aside(reader, "checksum")
    other.send_and_check()

    model_command("import", export, "--stream", "s", "--clusters", 3, "--replace")
    outputs = topics.wait_for_labels(400, "s")
    assert [item for output in outputs for item in output["ids"]] == list(range(400))
    reader.wait_for(lambda: not reader.metric("viewkeel_streams_set_aside"), "it had noticed", 20)
    other.send_and_check()


@pytest.mark.parametrize(
    ("has_tally", "loss", "offset"),
    [
        (True, "50 waiting rows, from offsets 4 to 5", 4),
        # As in format 1.
        (False, "the waiting rows, from before offset 6", 6),
    ],
)
def test_waiting_rows_that_are_lost_with_the_state_are_reported(
    run, feed, topics, model_command, tmp_path, has_tally, loss, offset
):
    worker, export = run(), tmp_path / "s.ckpt"
    feed.send_and_check()
    worker.stop()
    worker = run(join_wait=600)
    topics.send("s", *batches(range(200, 250), rows=25, widths={"text": 6}))
    worker.wait_for(lambda: worker.metric("viewkeel_input_messages_total") == 2, "it had read")
    worker.stop()
    model_command("export", export, "--stream", "s")
    topics.admin.delete_topics([topics.name("state")])[topics.name("state")].result(30)
    records = {message.key(): message.value() for message in topics.reader("commits").drain()}
    assert msgpack.unpackb(records[b"tally/s"]) == {"version": 2, "rows": 50, "first": 4, "last": 5}
    if not has_tally:
        topics.send("tally/s", None, kind="commits")

    said = model_command("import", export, "--stream", "s", "--clusters", 3, "--replace")
    (letter,) = topics.read("dead-letter")
    assert (letter["stream"], letter["reason"]) == ("s", "reset")
    assert letter["origin"]["offset"] == offset
    for text in (said, letter["detail"]):
        assert loss in text
        assert "Remedy: send again" in text


def live_keys(topics, kind):
    latest = {message.key(): message.value() for message in topics.reader(kind).drain()}
    return {key for key, value in latest.items() if value is not None}


def test_a_stream_whose_record_cannot_be_read_is_reset(run, feed, topics, model_command):
    # Its chunks' keys begin as those of "s" do.
    other = Feed(topics, "s/other")
    worker = run()
    feed.send_and_check()
    other.send_and_check()
    worker.stop()
    topics.send("stream/s", b"\xc1", kind="commits")

    worker = run()
    assert_set_aside(worker, "cannot be read")
    feed.send()
    other.send_and_check()
    worker.stop()
    kept = {key for key in live_keys(topics, "state") if key.startswith(b"s/other/")}

    assert "lost" not in model_command("reset", "--stream", "s")
    assert live_keys(topics, "state") == kept
    assert not live_keys(topics, "commits") & {b"stream/s", b"tally/s"}
    event = topics.read("events")[-1]
    assert (event["stream"], event["kind"], event["lineage"]) == ("s", "reset", "")

    run()
    assert_labelled_once(topics.wait_for_labels(400, "s")[2:], range(200, 400))
    assert not topics.read("dead-letter")


def test_a_stream_whose_bookmark_has_left_retention_waits_for_consent(run, feed, topics, tmp_path):
    other, config = Feed(topics, "other"), tmp_path / "changed.toml"
    config.write_text('[streams.s]\nmethod = "rtsc"')
    worker = run()
    feed.send_and_check()
    worker.stop()
    worker = run("--config", config)
    feed.send()
    other.send_and_check()
    worker.stop()
    (deleted,) = topics.admin.delete_records([TopicPartition(topics.name("input"), 0, 6)]).values()
    deleted.result(30)

    worker = run()
    assert_set_aside(worker, "lost offsets 4 to 5")
    other.send_and_check()
    worker.stop()
    assert sum(len(o["ids"]) for o in topics.read("labels") if o["stream"] == "s") == 200

    run("--accept-input-change")
    assert_labelled_once(topics.wait_for_labels(300, "s"), [*range(200), *range(300, 400)])
    other.send_and_check()
