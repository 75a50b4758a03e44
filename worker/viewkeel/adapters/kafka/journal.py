"""One partition's history in Kafka, with the disk as a cache."""

from collections.abc import Mapping
from pathlib import Path

import structlog

from viewkeel.adapters.checkpoints import checkpoint_path, read_checkpoint, write_checkpoint
from viewkeel.adapters.kafka.source import Source
from viewkeel.adapters.kafka.store.claims import Claims
from viewkeel.adapters.kafka.store.ledger import Ledger
from viewkeel.adapters.kafka.store.records import Progress
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.errors import StateError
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
        state_dir: Path,
        observer: Observer,
    ) -> None:
        self.topic, self.partition = source.topic, source.partition
        self._source = source
        self._input_topic_id = input_topic_id
        self._transactor = transactor
        self._ledger = ledger
        self._claims = claims
        self._state_dir = state_dir
        self._observer = observer
        self.suspicion = ledger.progress.suspicion if ledger.progress else Suspicion()
        self.position = self._resume()

    @property
    def manifests(self) -> Mapping[str, Manifest]:
        return self._ledger.manifests

    def load(self, stream: str) -> Snapshot:
        try:
            snapshot = read_checkpoint(checkpoint_path(self._state_dir, stream)).snapshot
            if snapshot.manifest == self.manifests[stream]:
                self._observer.restored("disk")
                return snapshot
        except FileNotFoundError:
            pass
        except (StateError, OSError) as error:
            _log.warning("checkpoint unusable", stream=stream, cause=str(error))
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
            progress = Progress(self._input_topic_id, commit.position, commit.suspicion)
            self._ledger.write_progress(transactor, progress)
            self._source.send_position(transactor, commit.position)
        self.position, self.suspicion = commit.position, commit.suspicion
        self._observer.commit_ended("committed", written)
        for stream in newcomers:
            self._announce(self.manifests[stream])

    def checkpoint(self, snapshot: Snapshot) -> None:
        """Kafka has the state, so a disk that refuses it only slows the next restart."""
        try:
            write_checkpoint(checkpoint_path(self._state_dir, snapshot.manifest.stream), snapshot)
        except OSError as error:
            _log.warning(
                "checkpoint not written", stream=snapshot.manifest.stream, cause=str(error)
            )
            self._observer.checkpointed(None)
        else:
            self._observer.checkpointed(snapshot.size)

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

    def _announce(self, manifest: Manifest) -> None:
        """A checkpoint of this name that Kafka does not know may be someone's only copy."""
        _log.info("stream started", stream=manifest.stream, lineage=manifest.lineage)
        path = checkpoint_path(self._state_dir, manifest.stream)
        try:
            kept = path.replace(path.with_suffix(f".before-{manifest.lineage}"))
        except OSError:
            return
        _log.warning(
            "a checkpoint that Kafka does not know was set aside; `viewkeel model import` uses it",
            stream=manifest.stream,
            path=str(kept),
        )
