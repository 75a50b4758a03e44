"""One partition's history in Kafka, with the disk as a cache."""

from collections.abc import Mapping

import structlog

from viewkeel.adapters.kafka.disk_cache import DiskCache
from viewkeel.adapters.kafka.source import Source
from viewkeel.adapters.kafka.store.claims import Claims
from viewkeel.adapters.kafka.store.ledger import Ledger
from viewkeel.adapters.kafka.store.records import Progress
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.pipeline.crash_guard import Suspicion
from viewkeel.pipeline.journal import Commit
from viewkeel.pipeline.observer import Observer
from viewkeel.state.snapshot import Manifest, Snapshot

_log = structlog.get_logger()


class KafkaJournal:
    def __init__(
        self,
        source: Source,
        input_topic_id: str,
        transactor: Transactor,
        ledger: Ledger,
        claims: Claims,
        disk: DiskCache,
        observer: Observer,
    ) -> None:
        self.topic, self.partition = source.topic, source.partition
        self._source = source
        self._input_topic_id = input_topic_id
        self._transactor = transactor
        self._ledger = ledger
        self._claims = claims
        self._disk = disk
        self._observer = observer
        self.suspicion = ledger.progress.suspicion if ledger.progress else Suspicion()
        self.position = self._resume()

    @property
    def manifests(self) -> Mapping[str, Manifest]:
        return self._ledger.manifests

    def load(self, stream: str) -> Snapshot:
        if snapshot := self._disk.find(self.manifests[stream]):
            self._observer.restored("disk")
            return snapshot
        snapshot = self._ledger.load(stream)
        self._observer.restored("kafka")
        self.checkpoint(snapshot)
        return snapshot

    def home(self, stream: str, *, claim: bool) -> int:
        home = self._claims.claim(stream, self.partition) if claim else self._claims.find(stream)
        return self.partition if home is None else home

    def commit(self, commit: Commit) -> None:
        transactor = self._transactor
        snapshots = {snapshot.manifest.stream: snapshot for snapshot in commit.snapshots}
        newcomers = snapshots.keys() - self.manifests.keys()
        with transactor.transaction():
            transactor.publish(commit.outputs)
            for home, (key, value, headers, _) in commit.forwards:
                transactor.send("input", partition=home, key=key, value=value, headers=headers)
            written = self._ledger.write(transactor, snapshots)
            progress = Progress(self._input_topic_id, commit.position, commit.suspicion, None)
            self._ledger.write_progress(transactor, progress)
            self._source.send_position(transactor, commit.position)
        self.position, self.suspicion = commit.position, commit.suspicion
        self._observer.commit_ended("committed", written)
        for stream in newcomers:
            _log.info("stream started", stream=stream, lineage=self.manifests[stream].lineage)
            self._disk.set_aside(self.manifests[stream])

    @property
    def is_saving(self) -> bool:
        return self._disk.is_busy

    def checkpoint(self, snapshot: Snapshot) -> None:
        self._disk.store(snapshot)

    def _resume(self) -> int:
        progress, source = self._ledger.progress, self._source
        wanted = progress.position if progress else source.group_position()
        if progress is None and wanted is not None:
            source.require_accepted("has been read before, but the commit records are gone")
        elif progress and progress.input_topic_id != self._input_topic_id:
            source.require_accepted("belongs to a topic that was deleted and created again")
            wanted = None
        self.position = source.start(wanted)
        if progress and (wanted is None or wanted != self.position):
            _log.warning("input change accepted", partition=self.partition, position=self.position)
            self.commit(Commit(self.position))
        return self.position
