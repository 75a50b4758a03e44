import re
import sys

from deploy.processes import Process
from tests.support.commands import output_of


def test_both_modes_are_accurate_and_keep_their_ids_over_a_restart(monkeypatch):
    monkeypatch.setenv("VIEWKEEL_BOOTSTRAP_SERVERS", "")
    _, *modes = re.split(r"\n(?:batches|views) mode", output_of("demo"))
    assert len(modes) == 2
    for text in modes:
        assert float(re.search(r"overall.*ACC (\S+)", text)[1]) > 0.75
        assert int(re.search(r"IDs held for (\d+) of 10", text)[1]) >= 8
        assert "100.0% of all labels equal those of a run with no restart" in text


def test_given_a_broker_it_produces_until_stopped(topics, tmp_path):
    topics.create()
    flags = ["--bootstrap-servers", topics.bootstrap_servers, "--topic-prefix", topics.prefix]
    demo = Process([sys.executable, "-m", "viewkeel", "demo", *flags], tmp_path / "log")
    demo.start()
    first, *_ = topics.reader("input").until(lambda values: len(values) >= 3)
    assert demo.stop() == 0, demo.log()
    assert (len(first["ids"]), list(first["views"])) == (20, ["pixels", "profiles", "edges"])
