import re
import sys

import pytest

from deploy.processes import ROOT, Process
from tests.support.worker import http_get


@pytest.mark.broker
@pytest.mark.slow
def test_labels_scroll_past_until_everything_is_stopped(tmp_path):
    live = Process(
        [sys.executable, "-m", "deploy.live"], tmp_path / "log", {"PYTHONPATH": str(ROOT)}
    )
    live.start()
    try:
        live.wait_for(lambda: re.search(r"^digits\s.*\s\d-\d+\s", live.log(), re.M), "labels", 120)
        metrics_port = int(re.search(r":(\d+)/metrics", live.log())[1])
        assert http_get(metrics_port, "/readyz")[0] == 200
        assert live.stop() == 0
        assert http_get(metrics_port, "/readyz")[0] is None
    finally:
        live.kill()
