"""The stages' one size, and switches that let the benchmark measure what a mechanism is worth."""

from typing import Annotated, Self

import msgspec

from viewkeel.model.spec import ModelSpec

FEWEST_AXES, MOST_AXES = 42, 128


class StageOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # The most principal axes of a view. The embedding has half as many again.
    axes: Annotated[int, msgspec.Meta(ge=2, le=MOST_AXES)] = FEWEST_AXES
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

    @classmethod
    def of(cls, spec: ModelSpec) -> Self:
        """The centres of many clusters span many dimensions, so the axes grow with the count."""
        wanted = 0 if spec.clusters == "auto" else spec.clusters * 2 // 3
        axes = min(max(wanted, FEWEST_AXES), MOST_AXES)
        return msgspec.convert({"axes": axes, **spec.options}, cls, strict=False)
