"""Turns results into output messages, and holds them until they are committed."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from msgspec.structs import asdict

from viewkeel.errors import InputError
from viewkeel.model.outcome import Labelling, Update
from viewkeel.model.types import NO_CLUSTER, ItemId
from viewkeel.pipeline.intake import Delivery
from viewkeel.pipeline.journal import Forward
from viewkeel.pipeline.observer import Observer
from viewkeel.wire.decoding import Refusal
from viewkeel.wire.formats import FORWARDED_HEADER
from viewkeel.wire.outputs import DeadLetter, Labels, Metrics, Origin, Output, Stamp, StreamEvent
from viewkeel.wire.rows import Rows

_LONGEST_DETAIL = 1000
_CONFIDENCE_DIGITS = 4
# With its key and one more header, it must fit the worker's own producer.
_LARGEST_FORWARD = 1_020_000


class Outbox:
    def __init__(
        self, topic: str, partition: int, observer: Observer, clock: Callable[[], float]
    ) -> None:
        self._origin = partial(Origin, topic, partition)
        self._observer = observer
        self._clock = clock
        self.outputs: list[Output] = []
        self.forwards: list[Forward] = []
        self._reports: list[Callable[[], None]] = []

    def __bool__(self) -> bool:
        return bool(self.outputs or self.forwards)

    def committed(self) -> None:
        """Only now is the observer told, so that it counts nothing twice."""
        for report in self._reports:
            report()
        self.outputs, self.forwards, self._reports = [], [], []

    def add_step(self, stamp: Stamp, rows: Rows, update: Update, seconds: float) -> None:
        source = asdict(stamp)
        # Events first: a consumer should learn of a merge before it meets the labels after it.
        for event in update.events:
            self.outputs.append(StreamEvent(**source, **asdict(event)))
        outliers = self.add_labels(stamp, rows, update.ids, update.labelling)
        figures = asdict(update.figures)
        figures["cluster_sizes"] = {str(label): n for label, n in figures["cluster_sizes"].items()}
        view = next(iter(rows.views)) if rows.mode == "views" else None
        self.outputs.append(
            Metrics(
                **source,
                **figures,
                mode=rows.mode,
                view=view,
                rows=len(rows),
                seconds=seconds,
                outliers=outliers,
            )
        )
        self._reports.append(
            partial(self._observer.stepped, stamp.stream, update.figures, update.events)
        )

    def add_labels(self, stamp: Stamp, rows: Rows, ids: list[ItemId], labelling: Labelling) -> int:
        """Returns how many fit no cluster."""
        self.outputs.append(
            Labels(
                **asdict(stamp),
                ids=ids,
                labels=labelling.labels.tolist(),
                confidence=labelling.confidence.astype(float).round(_CONFIDENCE_DIGITS).tolist(),
                total_rows=len(ids),
                learned=rows.learn,
                by_view={name: labels.tolist() for name, labels in labelling.by_view.items()},
            )
        )
        count, mode, produced = len(ids), rows.mode, rows.produced
        outliers = int(np.count_nonzero(labelling.labels == NO_CLUSTER))
        self._reports.append(
            lambda: self._observer.labelled(mode, count, outliers, max(0, self._clock() - produced))
        )
        return outliers

    def refuse(self, stream: str, refusal: Refusal, delivery: Delivery | None) -> None:
        reason = refusal.error.reason
        self.outputs.append(
            DeadLetter(
                stream=stream or None,
                reason=reason,
                detail=str(refusal.error)[:_LONGEST_DETAIL],
                origin=self._origin(refusal.offset),
                ids=refusal.ids,
                value=delivery.record_at(refusal.offset).value if delivery else None,
            )
        )
        self._reports.append(partial(self._observer.dead_lettered, reason))

    def refuse_rows(
        self,
        stream: str,
        pieces: Sequence[Rows],
        error: InputError,
        delivery: Delivery | None = None,
    ) -> None:
        """A dead letter for each message that brought some of these rows."""
        for offset, ids in _ids_by_message(pieces).items():
            self.refuse(stream, Refusal(offset, error, ids), delivery)

    def forward(self, stream: str, rows: Rows, delivery: Delivery, partition: int) -> None:
        for offset, ids in _ids_by_message([rows]).items():
            record, origin = delivery.record_at(offset), self._origin(offset)
            if record.size > _LARGEST_FORWARD:
                detail = f"too large to pass on to partition {partition}, where its stream lives"
                self.refuse(stream, Refusal(offset, InputError(detail, "limit"), ids), None)
                continue
            mark = (FORWARDED_HEADER, f"{origin.partition}:{offset}".encode())
            marked = record._replace(headers=[*(record.headers or ()), mark])
            self.forwards.append(Forward(partition, marked))


def _ids_by_message(pieces: Sequence[Rows]) -> dict[int, list[ItemId]]:
    messages: dict[int, list[ItemId]] = {}
    for piece in pieces:
        for offset, item in zip(piece.offsets.tolist(), piece.ids, strict=True):
            messages.setdefault(offset, []).append(item)
    return messages
