import re
import subprocess

import pytest
import yaml

from deploy.processes import ROOT
from viewkeel.adapters.monitoring.catalogue import Catalogue

FOLDER = ROOT / "deploy/prometheus"
GROUPS = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
RULES = [rule for group in GROUPS for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}


@pytest.mark.prometheus
@pytest.mark.parametrize("words", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_passes(words):
    subprocess.run(["promtool", *words.split()], cwd=FOLDER, check=True)


def test_each_alert_has_a_unit_test_and_a_runbook_entry():
    tested = re.findall(r'alertname="(\w+)"', (FOLDER / "alerts.test.yml").read_text())
    entries = re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert set(ALERTS) == set(tested) == set(entries)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"


def test_rules_use_only_metrics_that_exist():
    known = set(re.findall(r"viewkeel_\w+", Catalogue().table()))
    used = {name for rule in RULES for name in re.findall(r"(?<!:)viewkeel_\w+", rule["expr"])}
    assert {re.sub(r"_(bucket|sum|count)$", "", name) for name in used} <= known
