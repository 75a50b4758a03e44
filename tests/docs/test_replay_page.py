import re
import shlex
from pathlib import Path

import numpy as np

from tests.support.commands import output_of
from viewkeel.adapters.replay.demo.digits import digits

PAGE = Path(__file__).parents[2] / "docs/replay.md"


def test_the_examples_that_need_no_broker_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = digits()
    views = data.take(np.arange(500))
    np.savez("items.npz", labels=data.truth[:500], text=views["edges"], image=views["pixels"])
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)).splitlines()
    outputs = [output_of(*shlex.split(command)[1:]) for command in commands]
    assert "labels differ" in "".join(outputs)
    assert "typical ids" in outputs[-1]
