"""What the learning loop and the read-only loop share: messages in, dead letters for bad ones."""

from collections.abc import Callable

from viewkeel.errors import InputError
from viewkeel.pipeline.intake import Delivery, decode_delivery
from viewkeel.pipeline.observer import Holdings, Observer, timed
from viewkeel.pipeline.outbox import Outbox
from viewkeel.wire.decoding import Refusal
from viewkeel.wire.rows import Rows


class BaseLoop:
    """If any method raises, memory may be half changed: build a new loop."""

    def __init__(
        self, topic: str, partition: int, observer: Observer, clock: Callable[[], float]
    ) -> None:
        self._partition = partition
        self._observer = observer
        self._clock = clock
        self._outbox = Outbox(topic, partition, observer, clock)

    @property
    def committed_position(self) -> int:
        """All input before this offset is safely dealt with."""
        raise NotImplementedError

    @property
    def holdings(self) -> Holdings:
        raise NotImplementedError

    def accept(self, delivery: Delivery) -> None:
        """Take in encoded messages. Bad ones become dead letters."""
        raise NotImplementedError

    def skip_to(self, position: int) -> None:
        """There are no messages before this offset but those already taken in."""

    def advance(self, *, caught_up: bool) -> None:
        """Run the steps that are due, and commit if that is due."""

    def tidy(self) -> None:
        """Write checkpoints, and keep within the worker's memory."""

    def finish(self) -> None:
        """Stop cleanly. Waiting rows go on waiting, in the state."""

    def _route(self, stream: str, rows: Rows, delivery: Delivery) -> None:
        """Deal with good rows, or raise `InputError` having changed nothing."""
        raise NotImplementedError

    def _route_all(self, delivery: Delivery) -> None:
        with timed(self._observer, self._partition, "decode"):
            decoded = list(decode_delivery(delivery))
        for stream, found in decoded:
            if isinstance(found, Refusal):
                self._outbox.refuse(stream, found, delivery)
                continue
            try:
                self._route(stream, found, delivery)
            except InputError as error:
                self._outbox.refuse_rows(stream, [found], error, delivery)
