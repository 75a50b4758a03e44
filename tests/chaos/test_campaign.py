import subprocess
import sys

import pytest

from chaos.campaign import Campaign
from chaos.plan import WORKERS, Action
from deploy.processes import ROOT

KILL_ALL_AT_WORK = [
    Action(0, "catch up"),
    Action(1, "catch up"),
    *(Action(0.1, "kill", worker) for worker in range(WORKERS)),
    Action(0, "catch up"),
]


@pytest.fixture
def campaign(broker, topics, tmp_path):
    return Campaign(broker, tmp_path, seed=0)


def test_a_worker_that_publishes_before_it_commits_is_caught(campaign):
    audit = campaign.disturbed(KILL_ALL_AT_WORK, breakage="at-least-once")
    assert audit.doubled
    assert audit.broken_lineages
    assert not audit.lost


@pytest.mark.slow
def test_a_worker_that_publishes_after_it_commits_is_caught(campaign):
    audit = campaign.disturbed(KILL_ALL_AT_WORK, breakage="at-most-once")
    assert audit.lost
    assert not audit.doubled


@pytest.mark.slow
def test_a_worker_whose_ids_move_is_caught(campaign):
    audit = campaign.disturbed(KILL_ALL_AT_WORK, breakage="renumbering")
    problems = audit.problems(campaign.undisturbed())
    assert problems
    assert all("accuracy" in problem for problem in problems)


@pytest.mark.slow
@pytest.mark.broker
def test_the_real_worker_passes_a_short_campaign():
    command = [sys.executable, "-m", "chaos", "--faults", "10", "--trials", "1"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "0 lost, 0 doubled, 0 broken lineages" in run.stdout
