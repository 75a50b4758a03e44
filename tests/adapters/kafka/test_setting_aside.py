"""One stream cannot be served. The others go on, and its rows wait for it."""

from tests.adapters.kafka.conftest import Feed
from tests.support.items import batches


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
