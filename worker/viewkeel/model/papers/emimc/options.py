"""EMIMC's parameters and ablations."""

from typing import Annotated, NamedTuple

import msgspec

Weight = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class Weights(NamedTuple):
    """Those of eq. 10, and the factor on a singular value inside the ARMR penalty."""

    alpha: float
    beta: float
    sharpness: float


ACROSS_SLICES = Weights(alpha=0.01, beta=0.01, sharpness=1.0)
ALONG_SAMPLES = Weights(alpha=1.0, beta=1000.0, sharpness=0.1)


class EmimcOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # m.
    width: Annotated[int, msgspec.Meta(ge=1, le=512)] = 50
    # The default of each depends on `along_samples`.
    alpha: Weight | None = None
    beta: Weight | None = None
    # lambda.
    forgetting_rate: Annotated[float, msgspec.Meta(ge=0, le=10)] = 1.0
    # Representations kept apart; older ones are merged.
    window: Annotated[int, msgspec.Meta(ge=2, le=64)] = 12
    tolerance: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1e-3
    max_iterations: Annotated[int, msgspec.Meta(ge=1, le=500)] = 50
    # Smooth each item towards its neighbours in the order of arrival.
    along_samples: bool = False
    # Off, these are the ablations of the paper's Table 4: RAM, KCM and CFM.
    association: bool = True
    consolidation: bool = True
    forgetting: bool = True

    @property
    def weights(self) -> Weights:
        usual = ALONG_SAMPLES if self.along_samples else ACROSS_SLICES
        return Weights(
            self.association * (usual.alpha if self.alpha is None else self.alpha),
            self.consolidation * (usual.beta if self.beta is None else self.beta),
            usual.sharpness,
        )

    @property
    def decay(self) -> float:
        return self.forgetting * self.forgetting_rate
