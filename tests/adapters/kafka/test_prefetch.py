"""How much input a partition holds before it works on it."""

import json
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from confluent_kafka import Producer

from tests.support.topics import batch_message
from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.partition.fetch_size import FetchSize
from viewkeel.adapters.kafka.partition.source import Source
from viewkeel.adapters.kafka.topics import Topics
from viewkeel.adapters.kafka.watch import InputWatch
from viewkeel.config import Settings

KIB, MIB = 2**10, 2**20


def mostly_zeros(ids):
    data = np.zeros((len(ids), 2304), np.float32)
    data[np.arange(len(ids)), np.array(ids) % 3] = 1
    return batch_message(ids, {"words": data})


def peak_mib(worker):
    status = Path(f"/proc/{worker.child.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) // KIB


def abort_some_input(topics):
    producer = Producer(topics.settings | {"transactional.id": topics.prefix})
    producer.init_transactions()
    producer.begin_transaction()
    for _ in range(12):
        producer.produce(topics.name("input"), bytes(900 * KIB), "s")
    producer.flush()
    producer.abort_transaction()


@pytest.mark.parametrize("after_an_abort", [False, True])
def test_a_compressed_backlog_is_not_unpacked_at_once(run, topics, after_an_abort):
    topics.create("input", 1)
    if after_an_abort:
        abort_some_input(topics)
    topics.producer = Producer(topics.settings | {"compression.type": "zstd"})
    for start in range(0, 80_000, 100):
        topics.send("s", mostly_zeros(range(start, start + 100)))
    worker = run(memory_mb=16, kafka_message_max_bytes=2 * MIB)
    topics.wait_for_labels(5_000)
    # The backlog unpacks to 700 MiB.
    assert peak_mib(worker) < 450


def test_each_message_is_read_once_while_fetches_grow(topics, monkeypatch):
    settings = Settings(bootstrap_servers=topics.bootstrap_servers, topic_prefix=topics.prefix)
    topics.create("input", 1)
    topics.producer = Producer(topics.settings | {"batch.size": 4 * KIB})
    topics.send("s", *[bytes(KIB)] * 50_000)
    watch = InputWatch(settings, "input", Topics(settings).prepare("input"))
    sizes, offsets, consumer = [], [], clients.consumer

    def noting_consumer(settings, own):
        sizes.append(own["fetch.max.bytes"])
        return consumer(settings, own | {"statistics.interval.ms": 10})

    monkeypatch.setattr(clients, "consumer", noting_consumer)
    with closing(Source(settings, watch, 0, 8 * MIB)) as source:
        source.start(0)
        while source.position < 50_000:
            if delivery := source.poll(1.0, 8 * MIB):
                offsets += delivery.offsets
    assert offsets == list(range(50_000))
    assert sizes[0] < max(sizes) <= 2 * MIB


@pytest.mark.parametrize(
    ("size", "expansion", "is_starved", "wanted"),
    [
        (32 * KIB, 1, False, 32 * KIB),
        (32 * KIB, 1, True, MIB),
        (32 * KIB, 128, True, 64 * KIB),
        (32 * KIB, 4096, True, 32 * KIB),
        (8 * MIB, 1, True, 8 * MIB),
        (8 * MIB, 1.5, False, 8 * MIB),
        (8 * MIB, 64, False, 128 * KIB),
    ],
)
def test_fetches_follow_the_need_and_the_compression(size, expansion, is_starved, wanted):
    fetches = FetchSize(32 * MIB, 1, size)
    fetches.delivered(is_starved=is_starved)
    fetches.review(json.dumps({"rx_bytes": MIB, "rxmsg_bytes": int(expansion * MIB)}))
    assert fetches.successor().size == wanted
