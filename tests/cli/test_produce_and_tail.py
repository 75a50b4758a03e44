import json
import sys

import msgpack
import numpy as np
import pytest
from confluent_kafka import Producer

from deploy.processes import Process
from tests.support.commands import CLASSES, ITEMS, blobs, error_of, json_of, output_of
from viewkeel.adapters.replay.recording import read_recording
from viewkeel.scoring import accuracy


@pytest.fixture
def kafka(topics):
    return "--bootstrap-servers", topics.bootstrap_servers, "--topic-prefix", topics.prefix


@pytest.fixture
def data(tmp_path):
    np.savez(tmp_path / "data.npz", **blobs())
    return tmp_path / "data.npz"


def test_a_file_goes_through_a_worker_and_its_recording_through_replay(
    topics, start_worker, kafka, data, tmp_path
):
    start_worker("--clusters", CLASSES, "--join-wait", 0.1, "--warmup-wait", 0.1)
    for mode, rows in (("batches", ITEMS), ("views", 3 * ITEMS)):
        output_of("produce", data, *kafka, "--stream", mode, "--mode", mode, "--shuffle")
        topics.wait_for_labels(rows, mode)
        lines = output_of("tail", *kafka, "--stream", mode, "--until-end").splitlines()
        labels = {id_: int(label) for _, _, id_, label, _ in map(str.split, lines)}
        assert len(lines) == rows
        assert accuracy(blobs()["labels"], np.array([labels[i] for i in blobs()["ids"]])) > 0.95
    assert json_of("tail", *kafka, "--topic", "metrics", "--limit", 1)["rows"] == ITEMS
    assert set(topics.read("input")[0].get("views", "abc")) == set("abc")

    output_of("tail", *kafka, "--record", recording := tmp_path / "input.rec", "--until-end")
    summary = json_of("replay", recording, "--stream", "views", "--clusters", CLASSES)
    assert (summary["mode"], summary["items"], len(summary["steps"])) == ("views", ITEMS, 3)
    assert "never overwritten" in error_of("tail", *kafka, "--record", recording)


def test_a_bad_last_row_stops_produce_before_it_sends_anything(topics, kafka, tmp_path):
    topics.create()
    arrays = blobs()
    arrays["c"][-1, 0] = np.inf
    np.savez(bad := tmp_path / "bad.npz", **arrays)
    assert "row 600" in error_of("produce", bad, *kafka, "--stream", "s", "--mode", "views")
    assert topics.read("input") == []


def test_tail_shows_only_what_was_committed_and_survives_garbage(topics, kafka):
    topics.create("events")
    producer = Producer(topics.settings | {"transactional.id": topics.prefix})
    producer.init_transactions()
    for number, end in enumerate([producer.abort_transaction, producer.commit_transaction]):
        producer.begin_transaction()
        producer.produce(topics.name("events"), msgpack.packb({"n": number}), "s")
        producer.flush()
        end()
    topics.send("s", b"\xc1", kind="events")
    lines = output_of("tail", *kafka, "--topic", "events", "--limit", 2).splitlines()
    committed, garbage = map(json.loads, lines)
    assert (committed, list(garbage)) == ({"n": 1}, ["undecodable"])
    assert "there is no topic" in error_of("tail", *kafka, "--until-end")


def test_recording_waits_for_the_topic_and_stops_cleanly(topics, kafka, tmp_path):
    path = tmp_path / "input.rec"
    command = [sys.executable, "-m", "viewkeel", "tail", *kafka, "--record", path]
    tail = Process(command, tmp_path / "log")
    tail.start()
    tail.wait_for(path.exists, "the file")
    topics.create()
    topics.send("s", b"one", None)
    tail.wait_for(lambda: len(list(read_recording(path))) == 2, "the messages")
    assert tail.stop() == 0, tail.log()
    assert [message.value for message in read_recording(path)] == [b"one", None]
