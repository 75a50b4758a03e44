"""A worker's memory is flat under a steady load of wide rows, with no help from the collector."""

import itertools
import time

import numpy as np
import pytest

from chaos.memory import MemoryLog, trend
from tests.support.items import CLUSTERS, truth
from tests.support.topics import batch_message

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
