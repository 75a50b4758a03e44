"""Switches that turn one mechanism off, so that the benchmark can measure what it is worth."""

from viewkeel.model.stages.options import StageOptions


class ViewOptions(StageOptions, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # Prefer the clusters that grow from the present labels, unless others are clearly better.
    warm: bool = True
    # Give -1 to items that fit nothing.
    outliers: bool = True
