import sys

import pytest

from deploy.processes import Process, wait_until
from tests.chaos.memory import MemoryLog, trend

LEAK = "import time\nheld = []\nfor _ in range(300): held.append(b'x' * 2**20); time.sleep(0.05)"


@pytest.mark.parametrize(
    ("megabytes", "is_flat"),
    [
        pytest.param(lambda second: min(50 + 2 * second, 200), True, id="growth in the warm-up"),
        pytest.param(lambda second: 200 + 100 * (second % 50 < 5), True, id="passing peaks"),
        pytest.param(lambda second: 200 + 18 * (second > 300), True, id="a step of 9%"),
        pytest.param(lambda second: 200 + 22 * (second > 300), False, id="a step of 11%"),
        pytest.param(lambda second: 200 + second / 10, False, id="a slow leak"),
    ],
)
def test_only_lasting_growth_after_the_warm_up_counts(megabytes, is_flat):
    samples = [(second, megabytes(second)) for second in range(600)]
    assert trend(samples, warm_up=100).is_flat == is_flat


def test_a_short_run_has_no_trend():
    assert trend([(second, 200) for second in range(150)], warm_up=100) is None


def test_a_process_that_leaks_is_caught(tmp_path):
    leaky, unstarted = (Process([sys.executable, "-c", LEAK], tmp_path / "log") for _ in range(2))
    leaky.start()
    try:
        with MemoryLog({"leaky": leaky, "unstarted": unstarted}) as log:
            memory = wait_until(lambda: trend(log.samples["leaky"], warm_up=1), "a trend")
    finally:
        leaky.kill()
    assert not memory.is_flat
    assert log.samples["unstarted"] == []
