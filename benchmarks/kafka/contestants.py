"""The programs that race. Each reads PREFIX.input, and writes finished ids to PREFIX.labels."""

import os
import sys
from dataclasses import replace

import msgpack
from confluent_kafka import Consumer, Producer

BATCH_ROWS, FEW_BLOCKS = 2_000, 100
COMMIT_SECONDS = 0.5
# What viewkeel uses, so that nobody loses to librdkafka's default second of idling.
FETCHING = {
    "queued.max.messages.kbytes": 32 * 1024,
    "max.partition.fetch.bytes": 8 * 2**20,
    "fetch.queue.backoff.ms": 5,
}


def viewkeel(servers: str, prefix: str, clusters: str, folder: str) -> None:
    from viewkeel.cli.main import main

    flags = ["--bootstrap-servers", servers, "--topic-prefix", prefix, "--state-dir", folder]
    main(["run", *flags, "--clusters", clusters, "--kafka", "session.timeout.ms=3000"])


def stateless(*arguments: str) -> None:
    """viewkeel with its snapshots taken, but written neither to Kafka nor to disk."""
    os.environ["OMP_NUM_THREADS"] = "1"  # As `viewkeel run` does, but before these imports.
    from viewkeel.adapters.kafka.partition.journal import KafkaJournal

    commit = KafkaJournal.commit
    KafkaJournal.commit = lambda self, work: commit(self, replace(work, snapshots=[]))
    KafkaJournal.checkpoint = lambda *_: None
    viewkeel(*arguments)


def unguarded(servers: str, *arguments: str) -> None:
    """`stateless`, publishing through a plain producer with no transaction."""
    os.environ["OMP_NUM_THREADS"] = "1"
    from viewkeel.adapters.kafka import clients, transactions

    class Plain(Producer):
        def init_transactions(self, *_: object) -> None: ...

        begin_transaction = init_transactions
        commit_transaction = Producer.flush

    def plain_producer(*_: object) -> Producer:
        return Plain({"bootstrap.servers": servers})

    transactions.clients.producer = clients.producer = plain_producer
    stateless(servers, *arguments)


def bare(servers: str, prefix: str, *_: str) -> None:
    """Consume, and decode each message into arrays. It reports only to be timed."""
    settings = {"bootstrap.servers": servers}
    consumer = Consumer(settings | FETCHING | {"group.id": prefix, "auto.offset.reset": "earliest"})
    consumer.subscribe([f"{prefix}.input"])
    producer, decode = Producer(settings), _decoder()
    while True:
        ids = []
        for message in consumer.consume(BATCH_ROWS, 0.005):
            ids += decode(message.value())[0]
        if ids:
            producer.produce(f"{prefix}.labels", msgpack.packb({"ids": ids}))


def quix(
    servers: str, prefix: str, clusters: str, folder: str, few_blocks: int = FEW_BLOCKS
) -> None:
    """Exactly-once mode. The model and the part-filled batch stay in memory, which is fastest."""
    import numpy as np
    from quixstreams import Application
    from sklearn.cluster import MiniBatchKMeans

    app = Application(
        servers,
        consumer_group=prefix,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=COMMIT_SECONDS,
        consumer_poll_timeout=0.05,
        consumer_extra_config=FETCHING,
        state_dir=folder,
    )
    model = MiniBatchKMeans(
        int(clusters), random_state=0, reassignment_ratio=0, compute_labels=False
    )
    decode, ids, blocks = _decoder(), [], []

    def micro_batch(value: bytes) -> list[bytes]:
        some_ids, views = decode(value)
        ids.extend(some_ids)
        blocks.append(views)
        if len(ids) < BATCH_ROWS:
            return []
        if len(blocks) < few_blocks:
            joined = np.block(blocks)  # one copy, but slow on many small blocks
        else:
            joined = np.hstack([np.concatenate(view) for view in zip(*blocks, strict=True)])
        labels = model.partial_fit(joined).predict(joined)
        output = msgpack.packb({"ids": ids, "labels": labels.tolist()})
        ids.clear()
        blocks.clear()
        return [output]

    source = app.topic(f"{prefix}.input", value_deserializer="bytes")
    sink = app.topic(f"{prefix}.labels", value_serializer="bytes")
    app.dataframe(source).apply(micro_batch, expand=True).to_topic(sink)
    app.run()


def quix_on_one_thread(*arguments: str) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    quix(*arguments)


def quix_plainly(*arguments: str) -> None:
    """The batch is joined as most people would write it, which copies each row twice."""
    os.environ["OMP_NUM_THREADS"] = "1"
    quix(*arguments, few_blocks=0)


def _decoder():
    import numpy as np

    def decode(value: bytes) -> tuple[list, list]:
        message = msgpack.unpackb(value)
        arrays = message["views"].values()
        views = [np.frombuffer(a["data"], a["dtype"]).reshape(a["shape"]) for a in arrays]
        return message["ids"], views

    return decode


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
