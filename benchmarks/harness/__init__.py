"""What the sections share: data, the protocol, peers, timing and tables."""

from benchmarks.harness.data import Bench, LabelledSet
from benchmarks.harness.measure import in_fresh_process, side_by_side, stopwatch
from benchmarks.harness.protocol import batch_accuracy, view_accuracy
from benchmarks.harness.tables import Target, print_table, print_targets

__all__ = [
    "Bench",
    "LabelledSet",
    "Target",
    "batch_accuracy",
    "in_fresh_process",
    "print_table",
    "print_targets",
    "side_by_side",
    "stopwatch",
    "view_accuracy",
]
