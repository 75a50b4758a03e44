"""Switches that turn one mechanism off, so that the benchmark can measure what it is worth."""

from viewkeel.model.stages.options import StageOptions


class BatchOptions(StageOptions, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # Solve again as the rows seen multiply, and not only on the first batch.
    schedule: bool = True
    # Solve again when rows stop fitting.
    watch: bool = True
    # Give a new ID to a group of rows that is unlike anything remembered.
    births: bool = True
    # Move the memory along with a view that has been shifted or scaled.
    following: bool = True
    # Learn a view anew when it alone has changed.
    relearning: bool = True
    # Give -1 to rows that fit nothing, and keep them out of the memory.
    outliers: bool = True
    # At rest, settle the plain rows by a linear rule, and watch only a sample of them.
    glance: bool = True
    # Share the memory evenly among the clusters, and do not simply keep the latest rows.
    balance: bool = True
