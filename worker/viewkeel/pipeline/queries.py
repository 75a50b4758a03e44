"""The work of a read-only worker on one partition: label from committed models, learn nothing."""

from collections.abc import Callable

import msgspec

from viewkeel.errors import InputError
from viewkeel.pipeline.base import BaseLoop
from viewkeel.pipeline.intake import Delivery
from viewkeel.pipeline.journal import Commit
from viewkeel.pipeline.observer import Observer, timed
from viewkeel.pipeline.stream import Stream, no_model
from viewkeel.wire.rows import Rows


class QueryLoop(BaseLoop):
    """Holds nothing between polls, so its position is all that it commits beside its outputs."""

    def __init__(
        self,
        topic: str,
        partition: int,
        observer: Observer,
        clock: Callable[[], float],
        find_stream: Callable[[str], Stream | None],
        commit: Callable[[Commit], None],
    ) -> None:
        super().__init__(topic, partition, observer, clock)
        self._find_stream = find_stream
        self._commit = commit

    def accept(self, delivery: Delivery) -> None:
        self._route_all(delivery)
        with timed(self._observer, self._partition, "commit"):
            self._commit(Commit(delivery.offsets[-1] + 1, self._outbox.outputs))
        self._outbox.committed()

    def _route(self, stream: str, rows: Rows, delivery: Delivery) -> None:
        if rows.mode == "views":
            raise InputError("a read-only worker takes only batch messages", "wrong-mode")
        with timed(self._observer, self._partition, "restore"):
            found = self._find_stream(stream)
        if found is None:
            raise no_model(stream)
        try:
            with timed(self._observer, self._partition, "predict"):
                found.answer(msgspec.structs.replace(rows, learn=False), self._outbox)
        except InputError:
            raise
        except Exception as error:
            # Answering changes nothing, so there is no state to return to.
            raise InputError(f"labelling it failed: {error!r}", "crash") from error
