import json
import subprocess
import sys

import pytest

from deploy.processes import LOOPBACK, free_port
from tests.support.worker import http_get, metric_total
from viewkeel.adapters.monitoring.server import serve_monitoring
from viewkeel.errors import SettingsError

LOGGING_PROGRAM = """
import logging, structlog, warnings
from viewkeel.adapters.monitoring.logs import configure_logging
configure_logging("info")
log = structlog.get_logger()
log.debug("hidden")
log.info("stepped", stream="two\\nlines")
for n in range(3):
    logging.getLogger("librdkafka").warning("[#producer-%d] broker down for %dms", n, n)
warnings.warn("careful")
try:
    password = "hunter" + "2"
    raise ValueError("broken")
except ValueError:
    log.exception("failed")
"""


def test_the_endpoints_follow_the_observer_and_close_with_it():
    port = free_port()
    with serve_monitoring(LOOPBACK, port) as observer:
        assert http_get(port, "/healthz") == (200, "ok\n")
        assert http_get(port, "/readyz") == (503, "not a member of the consumer group\n")
        observer.group_joined(True)
        observer.consumed(3, 10)
        assert http_get(port, "/readyz?verbose") == (200, "ok\n")
        assert metric_total(http_get(port, "/metrics")[1], "viewkeel_input_messages_total") == 3
        assert http_get(port, "/")[0] == 404
    assert http_get(port, "/healthz")[0] is None


def test_a_port_in_use_is_a_clear_error():
    port = free_port()
    with (
        serve_monitoring(LOOPBACK, port),
        pytest.raises(SettingsError, match=f"{port}: Address already in use.*--metrics-port"),
        serve_monitoring(LOOPBACK, port),
    ):
        pass


def test_log_lines_are_json_with_no_client_repeats_and_no_local_variables():
    run = subprocess.run([sys.executable, "-c", LOGGING_PROGRAM], capture_output=True, text=True)
    stepped, down, warned, failed = map(json.loads, run.stderr.splitlines())
    assert (stepped["event"], stepped["stream"]) == ("stepped", "two\nlines")
    assert (down["event"], down["logger"]) == ("[#producer-0] broker down for 0ms", "librdkafka")
    assert (warned["level"], failed["level"]) == ("warning", "error")
    assert "timestamp" in down
    assert "ValueError: broken" in failed["exception"]
    assert "hunter2" not in run.stderr
