"""Switches that turn one mechanism off, so that the benchmark can measure what it is worth."""

import msgspec


class StageOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # Treat a mostly-zero view as counts: roots, inverse document frequency and unit rows.
    counts: bool = True
    # Take the roots of a view whose rows are histograms.
    roots: bool = True
    # Even out a view's strong and weak axes a little.
    tempering: bool = True
    # Stress what the views have in common.
    agreement: bool = True
    # Turn down a heavy-tailed axis, unless other views agree on it.
    tails: bool = True
    # Turn down a view that agrees with no other.
    weighting: bool = True
    # Estimate a missing view from the others, and do not leave it at its mean.
    imputation: bool = True
    # Cluster a neighbour graph's eigenvectors, not the embedding itself.
    graph: bool = True
    # Strengthen the link between two rows that each count the other as a neighbour.
    mutual: bool = True
