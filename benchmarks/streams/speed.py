"""Seconds for each whole stream, from the first row, beside the peers."""

from dataclasses import replace

from benchmarks.harness import LabelledSet, peers, print_table, side_by_side, stopwatch
from benchmarks.streams.sets import Streams
from viewkeel import BatchClusterer

REPEATS = 3


def measure(streams: Streams) -> None:
    table = []
    for data in map(streams.load, streams.names):
        seconds = _seconds(streams, data)
        table.append([data.name, len(data), *seconds.values()])
    print_table("The whole stream: seconds", ["Stream", "Rows", *seconds], table)


def _seconds(streams: Streams, data: LabelledSet) -> dict[str, float]:
    """The peers' rows are joined beforehand, off the clock."""
    batches, rows = streams.from_the_start(data), peers.unit_rows(data.views)
    joined = [batch["view0"] for batch in streams.from_the_start(replace(data, views=[rows]))]

    def whole(label, inputs) -> float:
        return sum(stopwatch(label, batch) for batch in inputs)

    contestants = {
        "count given": lambda: whole(BatchClusterer(data.classes).partial_fit_predict, batches),
        "no setting": lambda: whole(BatchClusterer("auto").partial_fit_predict, batches),
        "MiniBatchKMeans": lambda: whole(peers.MiniBatchPeer(data.classes).label_joined, joined),
    }
    if streams.with_evoc:
        # Its first call compiles it, and the median leaves that run out.
        contestants["EVoC"] = lambda: stopwatch(peers.evoc_labels, rows)
    return side_by_side(contestants, min(streams.bench.repeats, REPEATS))
