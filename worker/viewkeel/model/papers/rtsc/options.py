"""RTSC's parameters and ablations."""

from typing import Annotated

import msgspec


class RtscOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # m over k.
    anchors_per_cluster: Annotated[int, msgspec.Meta(ge=1, le=3)] = 2
    # l, anchors included. It is raised to twice the anchors if it is less.
    memory: Annotated[int, msgspec.Meta(ge=1, le=20_000)] = 500
    # Off, these are the paper's ablations: no knowledge base (Var-1), a random one (Var-2), and
    # one without the anchors (Var-3).
    knowledge_base: bool = True
    diversity: bool = True
    remember_anchors: bool = True
