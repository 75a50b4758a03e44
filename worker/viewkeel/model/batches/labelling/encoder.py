"""From raw views to points, through the shared stages."""

import msgspec
import numpy as np

from viewkeel.model.batches.options import BatchOptions
from viewkeel.model.stages.fuse import Fusion, fit_fusion
from viewkeel.model.stages.prepare import Projection, fit_projection
from viewkeel.model.types import Views


class Codes(msgspec.Struct):
    """Each view's short form of some rows. `present` and `leftover` are rows by views;
    `leftover` is the energy that the projection left out."""

    views: list[np.ndarray]
    present: np.ndarray
    leftover: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Codes":
        return Codes([code[rows] for code in self.views], self.present[rows], self.leftover[rows])

    def without(self, views: list[int]) -> "Codes":
        present = self.present.copy()
        present[:, views] = False
        codes = [code * present[:, [view]] for view, code in enumerate(self.views)]
        return Codes(codes, present, self.leftover * present)


def encode(projections: dict[str, Projection], views: Views, rows: int) -> Codes:
    """The only pass over the raw data. Views without a projection are passed over."""
    shape = (rows, len(projections))
    codes = Codes([], np.zeros(shape, bool), np.zeros(shape, np.float32))
    for view, (name, projection) in enumerate(projections.items()):
        if name in views:
            code, codes.present[:, view], codes.leftover[:, view] = projection.sketch(views[name])
        else:
            code = np.zeros((rows, projection.width), np.float32)
        codes.views.append(code)
    return codes


class Encoder(msgspec.Struct):
    projections: dict[str, Projection]
    fusion: Fusion

    def embed(self, codes: Codes) -> np.ndarray:
        return self.fusion.embed(codes.views, codes.present)


def fit_encoder(
    views: Views, rows: int, rng: np.random.Generator, options: BatchOptions
) -> tuple[Encoder, Codes]:
    projections = {name: fit_projection(data, rng, options) for name, data in views.items()}
    codes = encode(projections, views, rows)
    fusion = fit_fusion(codes.views, codes.present, options)
    return Encoder(projections, fusion), codes
