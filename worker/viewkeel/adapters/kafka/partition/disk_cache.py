"""A partition's checkpoints. Kafka has the state, so a failing disk only slows a restart."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog

from viewkeel.adapters.checkpoints import (
    begin_checkpoint,
    checkpoint_path,
    read_checkpoint,
    remove_unfinished,
)
from viewkeel.errors import StateError
from viewkeel.pipeline.observer import Observer
from viewkeel.state.snapshot import Manifest, Snapshot

_PATIENCE_SECONDS = 3.0

_log = structlog.get_logger()


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        remove_unfinished(folder)
    except OSError as error:
        _log.warning("the state folder cannot be written; restarts will be slow", cause=str(error))


class DiskCache:
    """A busy disk can take seconds to sync, so a thread waits for it, one checkpoint at a time."""

    def __init__(self, folder: Path, partition: int, observer: Observer) -> None:
        self._folder = folder
        self._partition = partition
        self._observer = observer
        self._finishing: threading.Thread | None = None
        self._overdue_at = 0.0

    def find(self, manifest: Manifest) -> Snapshot | None:
        if self._finishing and self._finishing.name == manifest.stream:
            self.wait()
        try:
            snapshot = read_checkpoint(checkpoint_path(self._folder, manifest.stream)).snapshot
        except FileNotFoundError, NotADirectoryError:
            return None
        except (StateError, OSError) as error:
            _log.warning("checkpoint unusable", stream=manifest.stream, cause=str(error))
            return None
        return snapshot if snapshot.manifest == manifest else None

    def store(self, snapshot: Snapshot) -> None:
        self.wait()
        if self.is_busy:
            return
        self._overdue_at = time.monotonic() + _PATIENCE_SECONDS
        stream = snapshot.manifest.stream
        with self._tolerating_failure(stream):
            finish = begin_checkpoint(checkpoint_path(self._folder, stream), snapshot)
            work = (finish, stream, snapshot.size)
            self._finishing = threading.Thread(None, self._finish, stream, work, daemon=True)
            self._finishing.start()

    def set_aside(self, newcomer: Manifest) -> None:
        """A checkpoint of this name that Kafka does not know may be someone's only copy."""
        path = checkpoint_path(self._folder, newcomer.stream)
        try:
            kept = path.replace(path.with_suffix(f".before-{newcomer.lineage}"))
        except OSError:
            return
        _log.warning(
            "a checkpoint that Kafka does not know was set aside; `viewkeel model import` uses it",
            stream=newcomer.stream,
            path=str(kept),
        )

    def remove(self, stream: str) -> None:
        self.wait()
        with suppress(OSError):
            checkpoint_path(self._folder, stream).unlink()

    @property
    def is_busy(self) -> bool:
        return bool(self._finishing and self._finishing.is_alive())

    def wait(self) -> None:
        """A disk that hangs is not waited for: its checkpoints are skipped."""
        if self._finishing:
            self._finishing.join(max(0.0, self._overdue_at - time.monotonic()))

    def _finish(self, finish: Callable[[], None], stream: str, size: int) -> None:
        with self._tolerating_failure(stream):
            finish()
            self._observer.checkpointed(self._partition, size)

    @contextmanager
    def _tolerating_failure(self, stream: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            _log.warning("checkpoint not written", stream=stream, cause=str(error))
            self._observer.checkpointed(self._partition, None)
