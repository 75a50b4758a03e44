"""A handle on a real `viewkeel run` process."""

import http.client
import json
import shutil
import signal
import sys
from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families

from deploy.processes import LOOPBACK, Process, free_port

ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONFAULTHANDLER": "1"}


def http_get(port, path):
    """The status and the body; the status is None while nothing answers."""
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=10)) as connection:
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except OSError:
            return None, ""


def metric_total(exposition, name, **labels):
    """The sum of the samples of `name` that carry `labels`."""
    families = text_string_to_metric_families(exposition)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class Worker(Process):
    """Works on `topics`, and keeps its log and (unless given `state_dir`) its state in `folder`.

    `settings` become VIEWKEEL_* variables, so `flags` win over them. `module` is what Python runs
    in place of `viewkeel`: a module that patches the worker, then calls its `main`.
    """

    def __init__(self, topics, folder, *flags, module="viewkeel", env=None, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        settings = {
            "bootstrap_servers": topics.bootstrap_servers,
            "topic_prefix": topics.prefix,
            "state_dir": folder / "state",
            "metrics_port": free_port(),
        } | settings
        self.state_dir = settings["state_dir"]
        self.metrics_port = settings["metrics_port"]
        variables = {f"VIEWKEEL_{name.upper()}": str(value) for name, value in settings.items()}
        command = [sys.executable, "-m", module, "run", *flags]
        super().__init__(command, folder / "worker.log", ENVIRONMENT | variables | (env or {}))

    def get(self, path):
        return http_get(self.metrics_port, path)

    def wait_ready(self, timeout=60):
        self.wait_for(lambda: self.get("/readyz")[0] == 200, "the worker was ready", timeout)
        return self

    def metric(self, name, **labels):
        return metric_total(self.get("/metrics")[1], name, **labels)

    def records(self):
        """The JSON lines of the log."""
        return [json.loads(line) for line in self.log().splitlines() if line.startswith("{")]

    def abort(self):
        """End the worker, with every thread's stack in its log."""
        self.child.send_signal(signal.SIGABRT)
        self.thaw()
        self.wait()

    def wipe_disk(self):
        shutil.rmtree(self.state_dir, ignore_errors=True)
