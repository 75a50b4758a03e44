import pytest

from viewkeel.adapters.monitoring.observer import PrometheusObserver
from viewkeel.pipeline.observer import Holdings


class WatchedWorker(PrometheusObserver):
    """At work on partition 0, under a clock that the test moves."""

    now = 0.0

    def __init__(self):
        super().__init__(lambda: self.now)
        self.group_joined(True)
        self.partition_state(0, "working")

    def poll_for(self, seconds):
        self.now += seconds
        self.polled()


@pytest.fixture
def worker():
    return WatchedWorker()


def test_an_idle_worker_whose_loops_turn_is_live_and_ready(worker):
    worker.poll_for(10_000)
    worker.partition_turned(0)
    assert worker.health.why_not_ready() == []


def test_a_long_update_is_live_and_so_is_the_moment_after_it(worker):
    worker.stage_began(0, "update")
    worker.poll_for(1200)
    assert worker.health.why_not_live() == []
    worker.stage_ended(0, "update", 1200)
    assert worker.health.why_not_live() == []


@pytest.mark.parametrize(("stage", "seconds"), [("commit", 1100), ("update", 4000)])
def test_a_hung_stage_is_not_live_until_it_ends(worker, stage, seconds):
    worker.stage_began(0, stage)
    worker.poll_for(seconds)
    worker.partition_turned(0)
    assert worker.health.why_not_live() == [f"partition 0: {stage} has been stuck for {seconds} s"]
    assert worker.metrics.registry.get_sample_value("viewkeel_live") == 0
    worker.stage_ended(0, stage, seconds)
    assert worker.metrics.registry.get_sample_value("viewkeel_live") == 1


def test_one_silent_partition_is_not_hidden_by_a_busy_one(worker):
    worker.partition_state(1, "working")
    worker.stage_began(1, "update")
    worker.poll_for(100)
    assert worker.health.why_not_ready() == ["partition 0: its loop has been stuck for 100 s"]


def test_a_silent_polling_loop_is_not_live(worker):
    worker.now += 100
    worker.partition_turned(0)
    assert worker.health.why_not_live() == ["the polling loop has been stuck for 100 s"]


def test_a_long_restore_is_live_but_not_ready(worker):
    worker.partition_state(0, "restoring")
    worker.poll_for(600)
    assert worker.health.why_not_live() == []
    assert worker.health.why_not_ready() == ["partition 0: restoring"]


def test_input_that_waits_with_no_commit_is_not_ready(worker):
    def measure_for(seconds, position, end):
        for _ in range(seconds):
            worker.poll_for(1)
            worker.measured(0, position, end)
        return worker.health.why_not_ready()

    assert measure_for(30, 5, 5) == measure_for(8, 5, 9) == []
    assert measure_for(3, 5, 9) == ["partition 0: input has been waiting with no commit for 10 s"]
    assert measure_for(8, 6, 99) == []
    worker.poll_for(10)
    assert "partition 0: its broker has not answered for 10 s" in worker.health.why_not_ready()
    assert worker.health.why_not_live() == []


def test_a_commit_that_waits_is_live_but_not_ready(worker):
    worker.stage_began(0, "commit")
    worker.poll_for(9)
    assert worker.health.why_not_live() == []
    assert worker.health.why_not_ready() == [
        "partition 0: a commit has been waiting for Kafka for 9 s"
    ]


def test_the_checkpoint_delay_runs_from_the_first_change_that_is_not_on_disk(worker):
    def delay_after(seconds):
        worker.poll_for(seconds)
        return worker.metrics.registry.get_sample_value("viewkeel_checkpoint_delay_seconds")

    assert delay_after(100) == 0
    for expected in (100, 200):
        worker.commit_ended(0, "committed", 50)
        worker.checkpointed(0, None)
        assert delay_after(100) == expected
    worker.checkpointed(0, 50)
    assert delay_after(100) == 0


def test_late_reports_do_not_bring_back_a_released_partition(worker):
    worker.measured(0, 0, 5)
    worker.stage_began(0, "commit")
    worker.partition_state(0, "released")
    worker.stage_began(0, "checkpoint")
    worker.measured(0, 0, 5)
    worker.holding(0, Holdings({}))
    worker.poll_for(10_000)
    assert worker.health.why_not_ready() == []
    lag = worker.metrics.registry.get_sample_value("viewkeel_lag_messages", {"partition": "0"})
    assert lag is None
