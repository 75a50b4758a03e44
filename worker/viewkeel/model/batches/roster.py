"""The views that a stream now has."""

import msgspec
import numpy as np

from viewkeel.model.outcome import Event
from viewkeel.model.types import Views

# A view that this many rows in a row have lacked is retired.
RETIRING_ROWS = 3_000
# Rows are collected from here on, to learn the stream without it.
FADING_ROWS = 2_000


class Roster(msgspec.Struct):
    widths: dict[str, int] = {}
    absent_rows: dict[str, int] = {}

    @property
    def is_fading(self) -> bool:
        return max(self.absent_rows.values(), default=0) >= FADING_ROWS

    def observe(self, views: Views, present: dict[str, np.ndarray], rows: int) -> list[Event]:
        """Note which views a batch brought, and retire those long absent."""
        for name, has_view in present.items():
            if has_view.any():
                self.widths[name], self.absent_rows[name] = views[name].shape[1], -rows
        self.absent_rows = {name: absent + rows for name, absent in self.absent_rows.items()}
        retired = [name for name, absent in self.absent_rows.items() if absent >= RETIRING_ROWS]
        for name in retired:
            del self.widths[name], self.absent_rows[name]
        return [Event("view-retired", view=name) for name in retired]
