"""The settings that shape a model, and that its stored state must keep matching."""

from typing import Annotated, Literal

import msgspec

from viewkeel import limits

ClusterCount = Annotated[int, msgspec.Meta(ge=1, le=limits.CLUSTERS)] | Literal["auto"]
Method = Literal["auto", "rtsc", "emimc"]
OptionValue = bool | int | float | str


class ModelSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`options` are the method's own: a paper's parameters, and switches for ablations."""

    clusters: ClusterCount
    method: Method = "auto"
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    options: dict[str, OptionValue] = {}
