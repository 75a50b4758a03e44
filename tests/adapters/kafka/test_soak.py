"""A worker's memory is flat under a steady load of wide rows, with no help from the collector."""

import itertools
import re
import time
from pathlib import Path

import numpy as np
import pytest

from tests.chaos.memory import MemoryLog, trend
from tests.support.items import CLUSTERS, truth, wide
from tests.support.topics import batch_message
from viewkeel.client import StreamProducer

pytestmark = pytest.mark.slow

WIDTHS = {"text": 768, "image": 1024, "sound": 512}
ROWS_A_SECOND = 500
ROWS_A_MESSAGE = 50
SOAK_SECONDS = 60
# A young model grows by design. After this many rows it remembers as many as it ever will.
MATURE_ROWS = 6000
# A worker that leaks is not left to fill the machine.
CEILING_BYTES = 3 * 2**30


class WideFeed:
    """The rows of `late_view` come a message after the rest of their items."""

    def __init__(self, topics, streams, late_view=None):
        self._topics, self._streams, self._late_view = topics, streams, late_view
        self._rng = np.random.default_rng(0)
        self._centres = {view: self._rng.normal(size=(CLUSTERS, n)) for view, n in WIDTHS.items()}
        self._sent = 0

    def mature(self):
        for stream in self._streams:
            for _ in range(MATURE_ROWS // ROWS_A_MESSAGE):
                self._send(stream, self._new_ids(), WIDTHS)
            self._topics.wait_for_labels(self._sent)

    def trickle(self, worker):
        began, owed = time.monotonic(), None
        messages = range(SOAK_SECONDS * ROWS_A_SECOND // ROWS_A_MESSAGE)
        for number, stream in zip(messages, itertools.cycle(self._streams)):
            time.sleep(max(0, began + number * ROWS_A_MESSAGE / ROWS_A_SECOND - time.monotonic()))
            self._send(stream, ids := self._new_ids(), WIDTHS.keys() - {self._late_view})
            if owed:
                self._send(*owed, [self._late_view])
            owed = self._late_view and (stream, ids)
            assert worker.resident_bytes() < CEILING_BYTES
        self._topics.wait_for_labels(self._sent)

    def _new_ids(self):
        self._sent += ROWS_A_MESSAGE
        return range(self._sent - ROWS_A_MESSAGE, self._sent)

    def _send(self, stream, ids, views):
        centres = {view: self._centres[view][truth(ids)] for view in sorted(views)}
        rows = {view: own + self._rng.normal(size=own.shape) for view, own in centres.items()}
        self._topics.send(stream, batch_message(ids, rows))


@pytest.fixture
def soak(topics, start_worker):
    def run(feed, *flags):
        topics.create("input", 1)
        worker = start_worker(*flags, module="tests.adapters.kafka.uncollected", clusters=CLUSTERS)
        worker.wait_ready()
        feed.mature()
        with MemoryLog({"worker": worker}) as log:
            feed.trickle(worker)
        memory = trend(log.samples["worker"], warm_up=SOAK_SECONDS / 3)
        print(f"memory: {memory}")
        assert memory.is_flat, str(memory)
        return worker

    return run


def test_memory_is_flat_under_a_trickle(soak, topics):
    """A settled model hardly changes. The late view has each commit store new waiting rows."""
    soak(WideFeed(topics, ["wide"], late_view="sound"))


def test_memory_is_flat_while_streams_take_turns(soak, topics):
    worker = soak(WideFeed(topics, [f"wide-{n}" for n in range(12)]), "--memory-mb", "16")
    assert worker.metric("viewkeel_restores_total") > 100, "the streams did not have to leave"


def test_half_views_that_each_fill_the_budget_are_held_and_restored_within_the_limit(
    topics, start_worker
):
    """The default budget is a quarter of the limit. Each stream has a partition of its own."""
    limit_mb, ids, streams = 2048, range(55_000), "agb"
    data = wide(ids, 2304)

    def work_on(rows, until):
        worker = start_worker(clusters=CLUSTERS, memory_mb=limit_mb // 4)
        for name in streams:
            with StreamProducer(topics.bootstrap_servers, name, topic_prefix=topics.prefix) as to:
                to.send_view("v", data[rows], ids[rows], len(ids))
            # Else they would take turns in memory for each delivery, which is slow.
            worker.wait_for(lambda: until(worker, streams.index(name) + 1), name, 120)  # noqa: B023
        status = Path(f"/proc/{worker.child.pid}/status").read_text()
        peak_mb = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) // 1024
        print(f"peak: {peak_mb} MB")
        assert (worker.stop(), peak_mb < limit_mb) == (0, True)

    topics.create("input", len(streams))
    work_on(slice(-1), lambda w, n: w.metric("viewkeel_input_bytes_total") > n * data[1:].nbytes)
    work_on(slice(-1, None), lambda w, n: w.metric("viewkeel_labelled_rows_total") == n * len(ids))
    assert not topics.read("dead-letter")
