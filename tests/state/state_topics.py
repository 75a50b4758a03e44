"""A worker's own topics as files, and the settings under which their streams were built."""

import msgpack

COMPACTED = {"cleanup.policy": "compact"}
CONFIGS = {
    "commits": COMPACTED,
    "state": COMPACTED,
    "claims": {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"},
}
PARTITIONS = 2
HASTY = {"join_wait": 0, "batch_wait": 0, "warmup_wait": 0}
# A tombstone for a stream that never was means nothing in any of the topics that have gaps.
FILLER_KEY = b"stream/filler"


def dump(topics, folder):
    for kind in CONFIGS:
        messages = topics.reader(kind).drain()
        records = sorted((m.partition(), m.offset(), m.key(), m.value()) for m in messages)
        (folder / f"{kind}.records").write_bytes(msgpack.packb(records))


def load(topics, folder, *, keep_offsets):
    """Transaction markers left gaps. Mirroring closes them, and so moves the records."""
    for kind, config in CONFIGS.items():
        topics.create(kind, 1 if kind == "claims" else PARTITIONS, config)
        ends = [0] * PARTITIONS
        for partition, offset, key, value in read_records(folder, kind):
            gap = offset - ends[partition] if keep_offsets else 0
            topics.send(FILLER_KEY, *[None] * gap, kind=kind, partition=partition)
            topics.send(key, value, kind=kind, partition=partition)
            ends[partition] = offset + 1


def read_records(folder, kind):
    """Partition, offset, key and value of each record that was committed."""
    return msgpack.unpackb((folder / f"{kind}.records").read_bytes())


def send_inputs(topics, path):
    for stream, partition, value in msgpack.unpackb(path.read_bytes()):
        topics.send(stream, value, partition=partition)


def by_stream(outputs):
    """The lineages and steps of each stream's labels, and each id with its label."""
    streams = {}
    for output in outputs:
        seen = streams.setdefault(output["stream"], {"stamps": [], "rows": []})
        seen["stamps"].append([output["lineage"], output["step"], output["learned"]])
        seen["rows"] += map(list, zip(output["ids"], output["labels"], strict=True))
    return streams
