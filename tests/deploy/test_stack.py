"""The compose file's own settings and commands, run as local processes with no Docker engine."""

import json
import math
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from deploy.kafka.broker import Broker
from deploy.processes import LOOPBACK, ROOT, Process, free_port
from tests.deploy.test_alerts import ALERTS
from tests.support.worker import http_get

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
DOCKERFILE = re.findall(r"^([A-Z]+) (.+)$", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/viewkeel.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
NO_LEARNER = ALERTS["ViewkeelNoWorkerReady"]["expr"]


class LocalStack(ExitStack):
    """Every host becomes loopback, every port a free one, and /var/lib a scratch folder."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.ports = {port: free_port() for port in ("9090", "9092", "9093", "9464", "19092")}

    def local(self, text):
        text = re.sub(r"0\.0\.0\.0|\bkafka(?=:\d)", LOOPBACK, text)
        text = re.sub(r"\b\d{4,5}\b", lambda found: str(self.ports.get(found[0], found[0])), text)
        return text.replace("/var/lib", str(self.folder))

    def start_kafka(self):
        broker = Broker(self.ports["9092"])
        broker.config_path.write_text(
            "".join(
                f"{name.removeprefix('KAFKA_').lower().replace('_', '.')}={self.local(value)}\n"
                for name, value in SERVICES["kafka"]["environment"].items()
            )
        )
        self.enter_context(broker)

    def start_viewkeel(self, name, programs, *flags):
        service = SERVICES[name]
        pairs = [pair for word, rest in DOCKERFILE if word == "ENV" for pair in rest.split()]
        variables = dict(pair.split("=") for pair in pairs if pair.startswith("VIEWKEEL_"))
        variables |= service.get("environment", {})
        command = [programs / "viewkeel", *map(self.local, service["command"]), *flags]
        return self._start(name, command, {k: self.local(v) for k, v in variables.items()})

    def worker_is_healthy(self, programs):
        _, program, *words = SERVICES["worker"]["healthcheck"]["test"]
        check = [programs / program, *map(self.local, words)]
        return subprocess.run(check, capture_output=True).returncode == 0

    def start_prometheus(self):
        path = shutil.copytree(ROOT / "deploy/prometheus", self.folder / "etc") / "prometheus.yml"
        config = yaml.safe_load(path.read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        [job] = config["scrape_configs"]
        [lookup] = job.pop("dns_sd_configs")
        assert lookup["names"] == ["worker"]
        job["static_configs"] = [{"targets": [self.local(f"{LOOPBACK}:{lookup['port']}")]}]
        path.write_text(yaml.safe_dump(config))
        flags = [
            f"--config.file={path}",
            f"--storage.tsdb.path={self.folder / 'prometheus'}",
            f"--web.listen-address={LOOPBACK}:{self.ports['9090']}",
        ]
        return self._start("prometheus", ["prometheus", *flags])

    def values(self, query):
        """The finite values that Prometheus answers with."""
        parameters = urlencode({"query": query.replace("$__rate_interval", "1m")})
        status, body = http_get(self.ports["9090"], f"/api/v1/query?{parameters}")
        assert status in (200, 503, None), body
        results = json.loads(body)["data"]["result"] if status == 200 else []
        return [value for result in results if math.isfinite(value := float(result["value"][1]))]

    def _start(self, name, command, env=None):
        process = Process(command, self.folder / f"{name}.log", env)
        process.start()
        self.callback(process.kill)
        return process


def this_environment(_folder):
    return Path(sys.executable).parent


def image_environment(folder):
    """Follow the Dockerfile's steps, but for the one that makes a user."""
    for word, rest in DOCKERFILE:
        if word == "COPY":
            *sources, target = rest.split()
            (folder / target).parent.mkdir(exist_ok=True)
            subprocess.run(["cp", "-r", *sources, folder / target], cwd=ROOT, check=True)
        elif word == "RUN" and "useradd" not in rest:
            step = rest.replace("python -m", f"{sys.executable} -m")
            subprocess.run(step, shell=True, cwd=folder, check=True)
    shutil.rmtree(folder / "worker")
    return folder / "venv/bin"


@pytest.mark.broker
@pytest.mark.prometheus
@pytest.mark.parametrize(
    "install",
    [
        this_environment,
        pytest.param(image_environment, marks=[pytest.mark.slow, pytest.mark.timeout(900)]),
    ],
)
def test_the_stack_labels_digits_and_every_dashboard_query_has_data(install, tmp_path):
    programs = install(tmp_path)
    with LocalStack(tmp_path) as stack:
        prometheus = stack.start_prometheus()
        stack.start_kafka()
        assert not stack.worker_is_healthy(programs)
        worker = stack.start_viewkeel("worker", programs)
        worker.wait_for(lambda: stack.worker_is_healthy(programs), "it was healthy")
        producer = stack.start_viewkeel("producer", programs)

        labelling = "sum(rate(viewkeel_labelled_rows_total[1m])) > 0"
        producer.wait_for(lambda: stack.values(labelling), "Prometheus saw labels", timeout=120)
        for query in [*QUERIES, "stream_view:viewkeel_view_weight:relative"]:
            prometheus.wait_for(lambda q=query: stack.values(q), f"data for {query}", timeout=30)
        assert stack.values('viewkeel_stream_clusters{stream="digits"}') == [10]
        assert stack.values("sum(viewkeel_dead_letters_total)") == [0]

        exposition = http_get(stack.ports["9464"], "/metrics")[1]
        subprocess.run(["promtool", "check", "metrics"], input=exposition, text=True, check=True)
        assert not stack.values(NO_LEARNER)
        assert (producer.stop(), worker.stop()) == (0, 0)
        assert all(json.loads(line)["level"] for line in worker.log().splitlines())

        reader = stack.start_viewkeel("worker", programs, "--read-only")
        only_reader = "viewkeel_ready == 1 and viewkeel_learns == 0"
        reader.wait_for(lambda: stack.values(only_reader), "Prometheus saw the read-only worker")
        assert stack.values(NO_LEARNER)
