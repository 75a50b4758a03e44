"""One partition's committed state in Kafka: reading it, and writing changes to it."""

from collections.abc import Mapping
from functools import partial

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.store.reader import TopicReader
from viewkeel.adapters.kafka.store.records import (
    PROGRESS_KEY,
    STREAM_KEY_PREFIX,
    Progress,
    StreamRecord,
    chunk_key,
    decode_record,
    stream_key,
)
from viewkeel.adapters.kafka.topics import topic
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.config import Settings
from viewkeel.errors import StateError
from viewkeel.state.snapshot import Manifest, Snapshot


class Ledger:
    """Writes show here at once, so drop the ledger if their transaction fails."""

    def __init__(self, settings: Settings, partition: int, reader: TopicReader) -> None:
        self._commits, self._state = topic(settings, "commits"), topic(settings, "state")
        self._partition = partition
        self._reader = reader
        self._read_up_to = 0
        self._records: dict[str, StreamRecord] = {}
        self.manifests: dict[str, Manifest] = {}
        self.progress: Progress | None = None
        self.catch_up()

    def catch_up(self) -> None:
        end = self._reader.end_of(self._commits, self._partition)
        messages = self._reader.between(self._commits, self._partition, self._read_up_to, end)
        latest = {message.key() or b"": message.value() for message in messages}
        self._read_up_to = end
        if value := latest.pop(PROGRESS_KEY, None):
            self.progress = decode_record(value, Progress, self._commits)
        for key, value in latest.items():
            record = decode_record(value, StreamRecord, self._commits) if value else None
            self._note(key.removeprefix(STREAM_KEY_PREFIX).decode(), record)

    def load(self, stream: str) -> Snapshot:
        record = self._records[stream]
        contents = self._reader.values_at(self._state, self._partition, record.offsets)
        try:
            return Snapshot.assemble(record.manifest, contents)
        except StateError as error:
            self.catch_up()
            if self._records.get(stream) != record:
                raise clients.failure(
                    KafkaError._FENCED, "another writer replaced the state"
                ) from None
            raise StateError(
                f"{error} in {self._state}; replace it with `viewkeel model import`, "
                "or start it anew with `viewkeel model reset`"
            ) from None

    def write(self, transactor: Transactor, streams: Mapping[str, Snapshot | None]) -> int:
        """Store snapshots, or remove the streams given None. Returns the chunk bytes written."""
        changed = {
            stream: snapshot
            for stream, snapshot in streams.items()
            if (snapshot and snapshot.manifest) != self.manifests.get(stream)
        }
        places = {stream: self._chunk_offsets(stream) for stream in changed}
        failures: list[KafkaError] = []
        written = 0
        for stream, snapshot in changed.items():
            chunks = snapshot.chunks if snapshot else {}
            for digest in chunks.keys() ^ places[stream].keys():
                value = bytes(chunks[digest]) if digest in chunks else None
                written += len(value or b"")
                transactor.send(
                    "state",
                    partition=self._partition,
                    key=chunk_key(stream, digest),
                    value=value,
                    on_delivery=partial(_delivered, places[stream], digest, failures),
                )
        if written:
            transactor.flush()
        if failures:
            raise KafkaException(failures[0])
        for stream, snapshot in changed.items():
            record = None
            if snapshot:
                offsets = [places[stream][digest] for digest in snapshot.manifest.digests]
                record = StreamRecord(snapshot.manifest, offsets)
            self._send(transactor, stream_key(stream), record)
            self._note(stream, record)
        return written

    def write_progress(self, transactor: Transactor, progress: Progress) -> None:
        self._send(transactor, PROGRESS_KEY, progress)
        self.progress = progress

    def _chunk_offsets(self, stream: str) -> dict[bytes, int]:
        return self._records[stream].chunk_offsets if stream in self._records else {}

    def _send(self, transactor: Transactor, key: bytes, record: msgspec.Struct | None) -> None:
        value = msgspec.msgpack.encode(record) if record else None
        transactor.send("commits", partition=self._partition, key=key, value=value)

    def _note(self, stream: str, record: StreamRecord | None) -> None:
        if record:
            self._records[stream], self.manifests[stream] = record, record.manifest
        elif stream in self._records:
            del self._records[stream], self.manifests[stream]


def _delivered(
    places: dict[bytes, int],
    digest: bytes,
    failures: list[KafkaError],
    error: KafkaError | None,
    message: Message,
) -> None:
    offset = message.offset()
    if error or offset is None or offset < 0:
        failures.append(error or KafkaError(KafkaError._FAIL, "the broker gave no offset"))
    else:
        places[digest] = offset
