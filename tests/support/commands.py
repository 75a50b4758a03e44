"""The `viewkeel` command in this process, and a small data file for it."""

import csv
import json

import numpy as np
from click.testing import CliRunner

from viewkeel.cli.main import main

ITEMS, CLASSES = 600, 3


def invoke(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def output_of(*words):
    result = invoke(*words)
    assert result.exit_code == 0, result.output
    return result.stdout


def json_of(*words):
    return json.loads(output_of(*words, "--json"))


def error_of(*words):
    """The one line that says why the command failed."""
    result = invoke(*words)
    assert result.exit_code != 0
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
    assert result.stderr.endswith(line + "\n")
    return line


def blobs(seed=0):
    """Arrays for an .npz: three clear classes, seen through three views."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(CLASSES, size=ITEMS)
    views = {name: 4 * rng.normal(size=(CLASSES, 8))[labels] for name in "abc"}
    noisy = {name: view + rng.normal(size=view.shape) for name, view in views.items()}
    return {"ids": np.array([f"item{n}" for n in range(ITEMS)]), "labels": labels, **noisy}


def read_labels(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
