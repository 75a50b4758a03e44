"""A worker dies, stalls or loses its disk."""

import json
import signal

import pytest

from tests.support.items import assert_one_history, batches, slices
from viewkeel.adapters.checkpoints import checkpoint_path

KAFKA = "viewkeel.adapters.kafka"
# In the order of the protocol. Each is a moment just before the named call.
KILL_POINTS = {
    "fenced the old owner": f"{KAFKA}.store.ledger:Ledger.catch_up:kill:1",
    "restoring": "viewkeel.state.snapshot:Snapshot.assemble:kill:1",
    "computing": "viewkeel.pipeline.outbox:Outbox.add_step:kill:1",
    "outputs and chunks sent": f"{KAFKA}.store.ledger:Ledger._note:kill:2",
    "all sent but the commit": f"{KAFKA}.partition.source:Source.confirm:kill:2",
    "committed": f"{KAFKA}.partition.journal:KafkaJournal.checkpoint:kill:1",
    "writing the checkpoint": "os:fsync:kill:1",
}


def test_a_kill_at_each_step_loses_and_doubles_nothing(run, feed, tmp_path):
    state_dir = tmp_path / "state"
    for moment, fault in [("first run", ""), *KILL_POINTS.items()]:
        if fault:
            feed.send()
            doomed = run(fault=fault, name="one", state_dir=state_dir)
            if moment == "restoring":
                doomed.wipe_disk()
            assert doomed.wait() == -signal.SIGKILL, moment
        survivor = run(name="one", state_dir=state_dir)
        feed.send_and_check()
        assert survivor.stop() == 0


def test_a_step_three_times_the_poll_interval_evicts_nobody(run, feed):
    worker = run(
        fault="viewkeel.pipeline.stream:Stream.step:stall:1", kafka_max_poll_interval_ms=2000
    )
    feed.send_and_check()
    events = [record["event"] for record in worker.records()]
    assert "sabotage" in worker.log()
    assert (events.count("partition taken over"), events.count("partition given up")) == (1, 0)


def test_a_slow_stream_does_not_stall_other_partitions(run, feeds, topics):
    slow, quick, _ = feeds
    worker = run(fault="viewkeel.pipeline.stream:Stream.step:hang:1")
    slow.send()
    worker.wait_for(lambda: "sabotage" in worker.log(), "the slow step began")
    quick.send_and_check()
    assert {output["stream"] for output in topics.read("labels")} == {quick.stream}


def test_a_stream_comes_back_to_a_stale_disk(run, feed):
    first = run()
    feed.send_and_check()
    first.stop()
    second = run()
    feed.send_and_check()
    assert second.metric("viewkeel_restores_total", source="kafka") == 1
    second.stop()
    first.start()
    feed.send_and_check()
    assert first.metric("viewkeel_restores_total", source="kafka") == 1
    first.stop()
    first.start()
    feed.send_and_check()
    assert first.metric("viewkeel_restores_total", source="disk") == 1


def test_a_corrupt_or_full_disk_is_no_obstacle(run, feed):
    worker = run()
    feed.send_and_check()
    worker.stop()
    path = checkpoint_path(worker.state_dir, "s")
    path.write_bytes(path.read_bytes()[:-9] + b"bit rot!!")
    worker = run(state_dir=worker.state_dir, fault="os:fsync:fill-disk:(")
    feed.send_and_check()
    assert worker.stop() == 0
    assert "is damaged" in worker.log()
    assert "No space left" in worker.log()


def test_half_views_of_two_streams_survive_a_commit_and_a_kill(run, feed, topics):
    worker, pieces = run(name="one"), slices("a", range(200), rows=20)
    for piece in pieces[:6]:
        topics.send("left", piece)
        topics.send("right", piece)
    feed.send_and_check()
    worker.kill()
    worker.wipe_disk()
    worker.start()
    for stream in ("left", "right"):
        topics.send(stream, *pieces[6:], *slices("b", range(200)))
        outputs = topics.wait_for_labels(400, stream)
        assert [sorted(output["ids"]) for output in outputs] == [list(range(200))] * 2
        assert_one_history(outputs)
    assert not topics.read("dead-letter")


@pytest.mark.parametrize("restarts", [2, pytest.param(10, marks=pytest.mark.slow)])
def test_idle_restarts_change_nothing(run, feed, topics, model_command, restarts):
    worker = run()
    feed.send_and_check()
    worker.stop()

    def published():
        counts = [len(topics.reader(kind).drain()) for kind in ("labels", "metrics", "commits")]
        return json.loads(model_command("list"))["state_hash"], counts

    before = published()
    for _ in range(restarts):
        worker.start()
        assert worker.wait_ready().stop() == 0
    assert published() == before


def test_a_message_that_kills_the_worker_every_time_is_set_aside(run, feed, topics):
    feed.send()
    topics.send("s", batches(range(50))[0] | {"ids": ["poison", *range(-49, 0)]})
    feed.send()
    worker = run(name="one", fault="viewkeel.pipeline.stream:stack:kill:poison")
    letters = topics.reader("dead-letter")
    deaths = 0
    while not letters.messages:
        letters.poll()
        if not worker.running:
            deaths += 1
            assert deaths <= 8
            worker.start()
    (letter,) = letters.values
    assert (letter["reason"], letter["origin"]["offset"], letter["ids"][0]) == (
        "crash",
        4,
        "poison",
    )
    feed.check()
