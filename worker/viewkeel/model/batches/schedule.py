"""When to review. All is counted in rows, because callers cut batches as they please."""

import msgspec

# After an upheaval, reviews come whenever the rows since have grown by this share...
GROWTH = 0.4
# ...and amount to this share of the memory, until they would have filled it this many times.
MEMORY_SHARE = 0.2
FILLS = 1.5
# Once is enough if a review then moves no more than this share of the rows.
STILL = 0.005
# An alarm waits for this many rows; for more each time that it rings again at once.
LEAST_PATIENCE, MOST_PATIENCE = 50, 1_600
# A concept that has only begun to show is given these rows, or its neighbours would absorb it.
GRACE_ROWS = 200


class Schedule(msgspec.Struct):
    rows: int = 0
    upheaval: int = 0
    reviewed: int = 0
    due: int | None = 0
    patience: int = LEAST_PATIENCE
    # Until this row a review may regroup the items, and not only follow them.
    open_until: int = 0

    def is_due(self, *, suspicious: bool) -> bool:
        return self.due is not None and self.rows >= self.due + GRACE_ROWS * suspicious

    @property
    def is_open(self) -> bool:
        return self.reviewed < self.open_until

    def reopen(self, capacity: int) -> None:
        self.open_until = self.rows + int(FILLS * capacity)

    def restart(self, fresh: int, *, in_vain: bool) -> None:
        """Mark an upheaval that began `fresh` rows ago."""
        again = in_vain and self.rows - self.reviewed <= 2 * self.patience
        self.patience = min(2 * self.patience, MOST_PATIENCE) if again else LEAST_PATIENCE
        self.upheaval = self.rows - fresh

    def plan(self, remembered: int, capacity: int, churn: float) -> None:
        """Set the next review, having just done one that moved the share `churn` of the rows."""
        since, self.reviewed = self.rows - self.upheaval, self.rows
        gap = int(max(GROWTH * since, MEMORY_SHARE * remembered))
        fills = FILLS if churn > STILL else 1
        self.due = self.rows + gap if since < fills * capacity else None
