import re
import subprocess

import pytest
import yaml

from deploy.kafka.broker import POM
from deploy.processes import ROOT
from viewkeel.config import load_settings

pytestmark = pytest.mark.manifests


def rendered(*command):
    run = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE)
    return list(yaml.safe_load_all(run.stdout))


def test_the_compose_file_is_valid_pinned_and_on_loopback():
    [config] = rendered("docker-compose", "config")
    services = config["services"]
    for service in services.values():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        mounts = [volume for volume in service.get("volumes", []) if volume["type"] == "bind"]
        assert all((ROOT / mount["source"]).is_dir() for mount in mounts)
    # Either would stop the worker from being scaled.
    assert not {"ports", "container_name"} & services["worker"].keys()
    assert f"<version>{services['kafka']['image'].split(':')[1]}</version>" in POM.read_text()


def test_the_kubernetes_manifests_build_and_hold_valid_settings(tmp_path):
    built = {item["kind"]: item for item in rendered("kustomize", "build", "deploy/kubernetes")}
    pod = built["StatefulSet"]["spec"]["template"]
    assert built["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    assert pod["spec"]["enableServiceLinks"] is False

    [worker] = pod["spec"]["containers"]
    [port] = worker["ports"]
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    assert f"USER {pod['spec']['securityContext']['runAsUser']}\n" in dockerfile

    file = tmp_path / "viewkeel.toml"
    file.write_text(built["ConfigMap"]["data"][file.name])
    settings = load_settings(file, dict(re.findall(r"(VIEWKEEL_\w+)=(\S+)", dockerfile)), {})
    settings.require("bootstrap_servers", "clusters")
    assert settings.metrics_port == port["containerPort"]
    assert settings.state_dir in [mount["mountPath"] for mount in worker["volumeMounts"]]
