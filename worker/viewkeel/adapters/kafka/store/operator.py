"""An operator's changes to streams' committed models.

They take the partition over as a worker would. A running worker is fenced by that, returns to the
committed state, and so finds the change.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing

from confluent_kafka import KafkaException

from viewkeel.adapters.kafka import clients
from viewkeel.adapters.kafka.store.claims import Claims
from viewkeel.adapters.kafka.store.ledger import Ledger
from viewkeel.adapters.kafka.store.notices import Notices
from viewkeel.adapters.kafka.store.reader import Readers
from viewkeel.adapters.kafka.topics import Topics, topic
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.config import Settings
from viewkeel.errors import BrokerError, StateError
from viewkeel.model.base import Model
from viewkeel.pipeline.specs import require_fit
from viewkeel.state.snapshot import Manifest, Snapshot

_ATTEMPTS = 6

# Given the partition's committed state: the streams to replace, or with None to remove.
_Changes = Callable[[Ledger], Mapping[str, Snapshot | None]]


class Operator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._topics = Topics(settings)
        self._readers = Readers(settings)
        self._claims = Claims(settings, self._readers.records)
        # By stream, the waiting rows that were lost by the changes so far.
        self.losses: dict[str, str] = {}

    def streams(self) -> list[Manifest]:
        return [manifest for _, ledger in self._ledgers() for manifest in ledger.manifests.values()]

    def export(self, stream: str) -> Snapshot:
        """The model alone: rows that are waiting stay the worker's to label."""
        home = self._home_of_existing(stream)
        while True:
            ledger = self._ledger(home)
            if (manifest := ledger.manifests.get(stream)) is None:
                raise StateError(ledger.unreadable.get(stream, f"stream {stream!r} was reset"))
            try:
                return Snapshot.take(stream, ledger.load(stream).model(), manifest.lineage)
            except StateError:
                # Unless a worker has committed meanwhile, and so removed some of the chunks.
                if self._ledger(home).manifests.get(stream) == manifest:
                    raise

    def reset(self, stream: str) -> None:
        self._change(self._home_of_existing(stream), lambda _: {stream: None})

    def matching(self, chosen: Callable[[str], bool]) -> list[str]:
        return [name for _, ledger in self._ledgers() for name in _names(ledger) if chosen(name)]

    def reset_matching(self, chosen: Callable[[str], bool]) -> list[str]:
        """One transaction for each partition. Returns the streams' names."""

        def changes(ledger: Ledger) -> dict[str, None]:
            return dict.fromkeys(filter(chosen, _names(ledger)))

        homes = [home for home, ledger in self._ledgers() if changes(ledger)]
        return [name for home in homes for name in self._change(home, changes)]

    def install(self, stream: str, model: Model, *, replace: bool) -> Manifest:
        """Start a new lineage of the stream from this model."""
        snapshot = Snapshot.take(stream, model)
        # The workers would set aside a model that does not fit their settings.
        require_fit(snapshot.manifest, self._settings)
        partitions = self._topics.prepare("input").partitions
        home = self._claims.claim(stream, zlib.crc32(stream.encode()) % partitions)
        if not replace and stream in _names(self._ledger(home)):
            raise StateError(f"stream {stream!r} has a model; give --replace to discard it")
        self._change(home, lambda _: {stream: snapshot})
        return snapshot.manifest

    def close(self) -> None:
        self._readers.close()

    def _partition_count(self) -> int:
        if (count := self._topics.partitions_of("commits")) is None:
            name = topic(self._settings, "commits")
            raise StateError(f"there is no topic {name}: no worker has run with this topic prefix")
        return count

    def _ledger(self, partition: int) -> Ledger:
        return Ledger(self._settings, partition, self._readers)

    def _ledgers(self) -> Iterator[tuple[int, Ledger]]:
        return ((home, self._ledger(home)) for home in range(self._partition_count()))

    def _home_of_existing(self, stream: str) -> int:
        home = self._claims.find(stream) if self._partition_count() else None
        if home is None or stream not in _names(self._ledger(home)):
            raise StateError(f"there is no stream {stream!r} under {self._settings.topic_prefix}")
        return home

    def _change(self, home: int, changes: _Changes) -> list[str]:
        """A busy worker may fence this in turn, but it pauses for longer each time."""
        attempts = 0
        while True:
            try:
                with closing(Transactor(self._settings, "input", home)) as transactor:
                    return self._commit(transactor, home, changes)
            except KafkaException as error:
                attempts += 1
                if attempts == _ATTEMPTS or clients.is_permanent(error.args[0]):
                    raise BrokerError(f"cannot make the change: {error.args[0].str()}") from None

    def _commit(self, transactor: Transactor, home: int, changes: _Changes) -> list[str]:
        ledger = self._ledger(home)
        notices = Notices(ledger, topic(self._settings, "input"), home)
        for stream, snapshot in (streams := changes(ledger)).items():
            notices.add(stream, snapshot.manifest if snapshot else None)
        # In the format of the workers' own outputs, which this command may not have been told.
        owner = ledger.progress.owner if ledger.progress else None
        with transactor.transaction():
            ledger.write(transactor, streams, waiting={})
            transactor.publish(notices.outputs, (owner or self._settings).output_format)
        self.losses |= notices.losses
        return list(streams)


def _names(ledger: Ledger) -> list[str]:
    return [*ledger.manifests, *ledger.unreadable]
