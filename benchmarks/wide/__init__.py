"""Shapes and features that nothing was tuned on, through Python, the command line and Kafka."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Bench
from benchmarks.wide import command, kafka, python, tenfold


def run(bench: Bench) -> None:
    with TemporaryDirectory() as folder:
        python.run(bench, Path(folder))
        command.run(bench, Path(folder))
    kafka.run(bench)
    tenfold.run(bench)
