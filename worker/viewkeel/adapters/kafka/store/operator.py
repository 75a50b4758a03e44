"""An operator's changes to a stream's committed model.

They take the partition over as a worker would. A running worker is fenced by that, returns to the
committed state, and so finds the change.
"""

import time
import zlib
from contextlib import closing, suppress

from confluent_kafka import KafkaException

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.store.claims import Claims
from viewkeel.adapters.kafka.store.ledger import Ledger
from viewkeel.adapters.kafka.store.reader import TopicReader
from viewkeel.adapters.kafka.topics import Topics, topic
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.config import Settings
from viewkeel.errors import BrokerError, InputError, StateError
from viewkeel.model.base import Model
from viewkeel.pipeline.observer import Observer
from viewkeel.pipeline.outbox import Outbox
from viewkeel.pipeline.residents import require_fit
from viewkeel.state.snapshot import Manifest, Snapshot
from viewkeel.wire.outputs import StreamEvent

_ATTEMPTS = 6


class Operator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._topics = Topics(settings)
        self._claims = Claims(settings)
        self._reader = TopicReader(settings)

    def streams(self) -> list[Manifest]:
        ledgers = map(self._ledger, range(self._partition_count()))
        return [manifest for ledger in ledgers for manifest in ledger.manifests.values()]

    def export(self, stream: str) -> Snapshot:
        """The model alone: rows that are waiting stay the worker's to label."""
        snapshot = self._ledger(self._home_of_existing(stream)).load(stream)
        return Snapshot.take(stream, snapshot.model(), snapshot.manifest.lineage)

    def reset(self, stream: str) -> None:
        self._replace(stream, self._home_of_existing(stream), None)

    def install(self, stream: str, model: Model, *, replace: bool) -> Manifest:
        """Start a new lineage of the stream from this model."""
        snapshot = Snapshot.take(stream, model)
        # A model that does not fit the workers' settings would stop them all.
        require_fit(snapshot.manifest, self._settings)
        partitions = self._topics.prepare("input").partitions
        home = self._claims.claim(stream, zlib.crc32(stream.encode()) % partitions)
        if not replace and stream in self._ledger(home).manifests:
            raise StateError(f"stream {stream!r} has a model; give --replace to discard it")
        self._replace(stream, home, snapshot)
        return snapshot.manifest

    def close(self) -> None:
        self._reader.close()

    def _partition_count(self) -> int:
        name = topic(self._settings, "commits")
        if name not in (counts := self._topics.partition_counts()):
            raise StateError(f"there is no topic {name}: no worker has run with this topic prefix")
        return counts[name]

    def _ledger(self, partition: int) -> Ledger:
        return Ledger(self._settings, partition, self._reader)

    def _home_of_existing(self, stream: str) -> int:
        home = self._claims.find(stream) if self._partition_count() else None
        if home is None or stream not in self._ledger(home).manifests:
            raise StateError(f"there is no stream {stream!r} under {self._settings.topic_prefix}")
        return home

    def _replace(self, stream: str, home: int, snapshot: Snapshot | None) -> None:
        """A busy worker may fence this in turn, but it pauses for longer each time."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                with closing(Transactor(self._settings, "input", home)) as transactor:
                    self._commit(transactor, stream, home, snapshot)
                return
            except KafkaException as error:
                if not attempts_left or clients.is_permanent(error.args[0]):
                    raise BrokerError(f"cannot change {stream!r}: {error.args[0].str()}") from None

    def _commit(
        self, transactor: Transactor, stream: str, home: int, snapshot: Snapshot | None
    ) -> None:
        ledger = self._ledger(home)
        outbox = Outbox(topic(self._settings, "input"), home, Observer(), time.time)
        old = ledger.manifests.get(stream)
        if old and old.waiting:
            # Replacing is the way out of damaged state, so damage must not block it.
            with suppress(StateError):
                error = InputError("the stream's model was replaced while this waited", "reset")
                outbox.refuse_rows(stream, ledger.load(stream).waiting(), error)
        if subject := snapshot.manifest if snapshot else old:
            outbox.outputs.append(
                StreamEvent(
                    stream=stream,
                    lineage=subject.lineage,
                    step=subject.step,
                    kind="import" if snapshot else "reset",
                )
            )
        with transactor.transaction():
            transactor.publish(outbox.outputs)
            ledger.write(transactor, {stream: snapshot})
