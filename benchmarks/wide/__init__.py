"""Shapes and features that nothing was tuned on, through Python and the command line."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Bench
from benchmarks.wide import command, python


def run(bench: Bench) -> None:
    with TemporaryDirectory() as folder:
        python.run(bench, Path(folder))
        command.run(bench, Path(folder))
