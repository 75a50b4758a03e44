"""Switches that turn one mechanism off, so that the benchmark can measure what it is worth."""

import msgspec


class StageOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # Cluster a neighbour graph's eigenvectors, not the embedding itself.
    graph: bool = True
