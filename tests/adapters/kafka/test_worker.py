"""The worker's everyday behaviour on a real broker."""

import json

import numpy as np
import pytest

from tests.support.items import batches, truth, views
from tests.support.topics import batch_message
from viewkeel import BatchClusterer
from viewkeel.adapters.checkpoints import checkpoint_path, read_checkpoint
from viewkeel.client import StreamProducer
from viewkeel.scoring import accuracy

PROBE = range(9000, 9100)


def test_bad_messages_are_dead_letters_and_the_next_one_works(run, feed, topics):
    worker = run()
    feed.send()
    infinite = batch_message([1], views([1]) | {"text": np.full((1, 6), np.inf)})
    topics.send("s", b"\xc1", None, batch_message([1], {"text": np.ones((1, 2))}), infinite)
    topics.send(None, *batches(range(1)))
    feed.send_and_check()
    letters = sorted(topics.read("dead-letter"), key=lambda letter: letter["origin"]["offset"])
    reasons = [letter["reason"] for letter in letters]
    assert reasons == ["undecodable", "undecodable", "shape", "not-finite", "no-key"]
    assert letters[0]["origin"] == {"topic": topics.name("input"), "partition": 0, "offset": 4}
    assert worker.metric("viewkeel_dead_letters_total") == 5


def test_outputs_can_be_json(run, feed, topics):
    run(output_format="json")
    feed.send(100)
    reader = topics.reader("labels")
    while not reader.messages:
        reader.poll()
    assert reader.messages[0].headers() == [("content-type", b"application/json")]
    assert json.loads(reader.messages[0].value())["ids"] == list(range(100))


def test_a_sasl_login_works_and_no_secret_shows(run, feed, broker):
    login = {f"kafka_{k.replace('.', '_')}": v for k, v in broker.sasl_settings.items()}
    login |= {"bootstrap_servers": broker.sasl_servers, "log_level": "debug"}
    worker = run(**login)
    feed.send_and_check()
    assert worker.stop() == 0
    refused = run(**login | {"kafka_sasl_password": "wrong-horse-battery"})
    assert refused.wait() == 1
    assert "authentication" in refused.log().lower()
    shown = worker.log() + refused.log() + str(checkpoint_path(worker.state_dir, "s").read_bytes())
    assert broker.sasl_settings["sasl.password"] not in shown
    assert "wrong-horse-battery" not in shown


def test_a_setting_that_the_guarantees_rest_on_cannot_be_overridden(run):
    worker = run("--kafka", "isolation.level=read_uncommitted")
    assert worker.wait() == 1
    assert "sets the Kafka setting isolation.level itself" in worker.log()


def test_a_model_is_exported_reset_and_imported_under_a_running_worker(
    run, feed, topics, model_command, tmp_path
):
    def answer():
        count = len(topics.read("labels"))
        topics.send("s", batch_message(PROBE, views(PROBE)) | {"learn": False})
        return topics.reader("labels").until(lambda outputs: len(outputs) > count)[-1]

    worker = run()
    feed.send_and_check()
    before, file = answer(), tmp_path / "s.ckpt"
    model_command("export", file, "--stream", "s")
    assert BatchClusterer.load(file).predict(views(PROBE)).tolist() == before["labels"]
    importing = ("import", file, "--stream", "s", "--clusters")
    assert "--replace" in model_command(*importing, 3, fails=True)
    refusal = model_command(*importing, 3, "--method", "rtsc", "--replace", fails=True)
    assert "built with method = auto" in refusal

    model_command("reset", "--stream", "s")
    assert "no stream 's'" in model_command("export", file, "--stream", "s", fails=True)
    feed.send(100)
    fresh = topics.wait_for_labels(400)[-1]
    assert (fresh["step"], fresh["lineage"] == before["lineage"]) == (1, False)

    model_command(*importing, 4, "--replace")
    after = answer()
    assert (after["labels"], after["step"]) == (before["labels"], before["step"])
    kinds = [event["kind"] for event in topics.read("events")]
    assert [kind for kind in kinds if kind != "birth"] == ["reset", "import"]
    assert "a step failed" not in worker.log()


def test_a_checkpoint_that_kafka_does_not_know_is_kept(run, feed, tmp_path):
    clusterer = BatchClusterer(3)
    clusterer.partial_fit_predict(views(range(100)))
    clusterer.save(checkpoint_path(tmp_path / "state", "s"))
    worker = run(state_dir=tmp_path / "state")
    feed.send_and_check()
    worker.stop()
    steps = sorted(
        read_checkpoint(path).snapshot.manifest.step for path in worker.state_dir.iterdir()
    )
    assert steps == [1, 2]
    assert "set aside" in worker.log()


def test_read_only_workers_follow_the_committed_model(run, feed, topics):
    def answers(rows):
        def enough(outputs):
            return sum(len(o["ids"]) for o in outputs if not o["learned"]) >= rows

        return [o for o in topics.reader("labels").until(enough) if not o["learned"]]

    topics.create("queries", 3)
    run()
    feed.send_and_check()
    run("--read-only")
    for partition in range(3):
        topics.send("s", *batches(PROBE), kind="queries", partition=partition)
    topics.send("nobody", *batches(PROBE), kind="queries")
    outputs = answers(300)
    ids, labels = (
        np.concatenate([o[name] for o in topics.read("labels")]) for name in ("ids", "labels")
    )
    assert accuracy(truth(ids), labels) > 0.95
    assert [output["step"] for output in outputs] == [2, 2, 2]
    assert topics.reader("dead-letter").until(len)[0]["reason"] == "no-model"

    topics.send("s", *batches(range(200, 300)))
    while outputs[-1]["step"] < 3:
        topics.send("s", *batches(PROBE), kind="queries", partition=0)
        outputs = answers(100 * len(outputs) + 100)


@pytest.mark.parametrize("megabytes", [10, pytest.param(100, marks=pytest.mark.slow)])
def test_a_large_state_moves_and_only_its_changes_are_written(run, feed, topics, megabytes):
    ids = range(megabytes * 256 + 1)
    data = views(ids, {"a": 4})["a"] @ np.random.default_rng(0).random((4, 1024), np.float32)
    worker = run()
    with StreamProducer(topics.bootstrap_servers, "big", topic_prefix=topics.prefix) as producer:
        producer.send_view("a", data[:-2], ids[:-2], len(ids))
        producer.flush()
        feed.send_and_check()
        producer.send_view("a", data[-2:-1], ids[-2:-1], len(ids))
        producer.flush()
        feed.send_and_check()
        written = sum(len(message.value() or b"") for message in topics.reader("state").drain())
        assert megabytes < written / 2**20 < megabytes + 2
        worker.stop()
        run()
        producer.send_view("a", data[-1:], ids[-1:], len(ids))
    outputs = topics.wait_for_labels(len(ids), "big")
    assert accuracy(truth(ids), np.concatenate([o["labels"] for o in outputs])) > 0.95
    latest = {message.key(): message.value() for message in topics.reader("state").drain()}
    assert sum(len(value or b"") for value in latest.values()) < data.nbytes / 2
