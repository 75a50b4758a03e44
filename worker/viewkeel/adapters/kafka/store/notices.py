"""What consumers and the operator are told when a stream is replaced or reset."""

import time
from itertools import chain
from typing import Literal

from msgspec.structs import replace

from viewkeel.adapters.kafka.store.ledger import Chunks, Ledger
from viewkeel.errors import InputError, StateError
from viewkeel.pipeline.observer import Observer
from viewkeel.pipeline.outbox import Outbox
from viewkeel.state.snapshot import Manifest, Snapshot
from viewkeel.wire.decoding import Refusal
from viewkeel.wire.outputs import Output, StreamEvent
from viewkeel.wire.rows import Rows

_REPLACED = InputError("the stream's model was replaced while this waited", "reset")
_UNKNOWN_HISTORY = ("", 0)
# Those offsets also hold rows that have their labels, so reading them again would double these.
SEND_AGAIN = "send again the stream's rows there that have neither a label nor a dead letter"


class Notices:
    def __init__(self, ledger: Ledger, chunks: Chunks, source: str, partition: int) -> None:
        """`chunks` holds those of the streams' waiting rows."""
        self._ledger = ledger
        self._chunks = chunks
        self._place = f"partition {partition} of {source}"
        self._outbox = Outbox(source, partition, Observer(), time.time)
        self.streams: list[str] = []
        # By stream, what is known of the waiting rows that could not be read.
        self.losses: dict[str, str] = {}

    @property
    def outputs(self) -> list[Output]:
        return self._outbox.outputs

    def add(self, stream: str, successor: Manifest | None) -> None:
        old = self._ledger.manifests.get(stream)
        if stream in self._ledger.unreadable:
            self._add_loss(stream, is_certain=False)
        elif old and old.waiting:
            try:
                self._outbox.refuse_rows(stream, self._waiting(old), _REPLACED)
            except StateError:
                # Replacing is the way out of damaged state, so damage must not block it.
                self._add_loss(stream, is_certain=True)
        subject = successor or old
        if subject or stream in self._ledger.unreadable:
            lineage, step = (subject.lineage, subject.step) if subject else _UNKNOWN_HISTORY
            kind: Literal["import", "reset"] = "import" if successor else "reset"
            self.outputs.append(StreamEvent(stream=stream, lineage=lineage, step=step, kind=kind))
            self.streams.append(stream)

    def _waiting(self, manifest: Manifest) -> list[Rows]:
        """They may be whole where the model is not."""
        contents = [c for digest in chain(*manifest.waiting) if (c := self._chunks[digest])]
        return Snapshot.assemble(replace(manifest, model=[], applied=[]), contents).waiting()

    def _add_loss(self, stream: str, *, is_certain: bool) -> None:
        ledger = self._ledger
        tally = ledger.tallies.get(stream)
        if tally and tally.rows:
            offset = tally.first
            loss = f"{tally.rows:,} waiting rows, from offsets {tally.first} to {tally.last}"
        elif is_certain or not tally:
            offset = ledger.bookmarks.get(
                stream, ledger.progress.position if ledger.progress else 0
            )
            loss = f"{'the' if is_certain else 'any'} waiting rows, from before offset {offset}"
        else:
            return
        self.losses[stream] = cause = f"{loss} in {self._place}, were lost with the damaged state"
        self._outbox.refuse(
            stream, Refusal(offset, InputError(cause, "reset", SEND_AGAIN), []), None
        )
