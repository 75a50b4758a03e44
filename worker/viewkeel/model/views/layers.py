"""The memory: a short code of each item for each recent view, and one for all the earlier ones."""

import msgspec
import numpy as np

from viewkeel import limits
from viewkeel.errors import InputError
from viewkeel.model.stages.fuse import fit_fusion
from viewkeel.model.stages.linalg import sample_rows
from viewkeel.model.stages.options import StageOptions
from viewkeel.model.stages.prepare import LONGEST_CODE, Projection, fit_projection
from viewkeel.model.types import Matrix
from viewkeel.model.views.items import grown

MOST_LAYERS = 6
# Codes are stored as 16-bit multiples of this, which halves the state at no cost in accuracy.
CODE_STEP = np.float32(LONGEST_CODE / 32_000)
# Rows are worked on in runs of this many, so that no temporary grows with the view.
RUN_ROWS = 8_192
TRANSLATION_ROWS = 2_000


class Layer(msgspec.Struct, kw_only=True):
    """One view, or several folded together, which then have no `projection`."""

    # How many views' worth of the layer each name stands for.
    shares: dict[str, float]
    projection: Projection | None
    stored: np.ndarray
    present: np.ndarray
    # The energy of each item that its code leaves out.
    leftover: np.ndarray

    @property
    def share(self) -> float:
        return sum(self.shares.values())

    def codes(self, rows: np.ndarray) -> np.ndarray:
        """Those of absent items mean nothing."""
        return self.stored.take(rows, axis=0, mode="clip") * CODE_STEP

    def store(self, rows: np.ndarray, codes: np.ndarray) -> None:
        self.stored[rows] = np.rint(np.clip(codes, -LONGEST_CODE, LONGEST_CODE) / CODE_STEP)

    def grown(self, items: int) -> "Layer":
        """With new items, which are absent. The large `stored` is shared and stays as short."""
        present, leftover = grown(self.present, items), grown(self.leftover, items)
        return msgspec.structs.replace(self, present=present, leftover=leftover)


def runs(rows: int) -> list[np.ndarray]:
    return [np.arange(start, min(start + RUN_ROWS, rows)) for start in range(0, rows, RUN_ROWS)]


def codes_of(layers: list[Layer], rows: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Each layer's codes of these items, and which are present, as items by layers."""
    present = np.column_stack([layer.present[rows] for layer in layers])
    return [layer.codes(rows) for layer in layers], present


def seen_items(layers: list[Layer]) -> np.ndarray:
    """Which items have a view."""
    return np.logical_or.reduce([layer.present for layer in layers])


def with_view(
    layers: list[Layer],
    name: str,
    data: Matrix,
    places: np.ndarray,
    items: int,
    rng: np.random.Generator,
    options: StageOptions,
) -> list[Layer]:
    """The layers with this view last. An earlier view of its name stays only for other items."""
    layers = [layer.grown(items) for layer in layers]
    namesake = next((old for old in layers if old.projection and name in old.shares), None)
    others = np.zeros(items, bool) if namesake is None else namesake.present.copy()
    others[places] = False
    if namesake is not None and others.any():
        layer = _carried_over(namesake, np.flatnonzero(others), data, rng, options)
    else:
        projection = fit_projection(data, rng, options)
        layer = _blank({name: 1.0}, projection, items, projection.width)

    assert layer.projection is not None
    for run in runs(len(places)):
        rows, part = places[run], data[run[0] : run[-1] + 1]
        codes, layer.present[rows], layer.leftover[rows] = layer.projection.sketch(part)
        layer.store(rows, codes)
    return [old for old in layers if old is not namesake] + [layer]


def bounded(
    layers: list[Layer], weights: np.ndarray, sample: np.ndarray, options: StageOptions
) -> list[Layer]:
    """At most `MOST_LAYERS`: past that, the weakest view, or else the oldest, is folded away."""
    if len(layers) <= MOST_LAYERS:
        return layers
    gains = weights / [layer.share for layer in layers]
    gains = np.round(gains / gains.max(), 6)
    first, second, *_ = np.lexsort((gains, [layer.projection is not None for layer in layers]))
    pair = [layers[first], layers[second]]
    shares: dict[str, float] = {}
    for layer, gain in zip(pair, gains[[first, second]].tolist(), strict=True):
        for name, share in layer.shares.items():
            shares[name] = shares.pop(name, 0) + share * gain
    if len(shares) > limits.VIEWS:
        oldest, following, *_ = shares
        shares[following] += shares.pop(oldest)
    folded = _folded(pair, weights[[first, second]], shares, sample, options)
    return [folded, *(layer for place, layer in enumerate(layers) if place not in (first, second))]


def _blank(
    shares: dict[str, float], projection: Projection | None, items: int, width: int
) -> Layer:
    return Layer(
        shares=shares,
        projection=projection,
        stored=np.zeros((items, width), np.int16),
        present=np.zeros(items, bool),
        leftover=np.zeros(items, np.float32),
    )


def _carried_over(
    old: Layer, rows: np.ndarray, data: Matrix, rng: np.random.Generator, options: StageOptions
) -> Layer:
    """A layer that holds `old`'s `rows`, under the projection fitted on the larger part."""
    assert old.projection is not None
    if old.projection.columns != data.shape[1]:
        raise InputError(
            f"view {next(iter(old.shares))!r} had {old.projection.columns} columns and now has "
            f"{data.shape[1]}: send it for all its items, or under another name",
            "shape",
        )
    if len(rows) >= data.shape[0]:
        return msgspec.structs.replace(old, stored=grown(old.stored, len(old.present)))
    projection = fit_projection(data, rng, options)
    sample = data[sample_rows(data.shape[0], TRANSLATION_ROWS, rng)]
    (source, present), target = old.projection.encode(sample), projection.encode(sample)[0]
    fit = np.linalg.lstsq(np.column_stack([source, present]), target, rcond=1e-4)[0]
    layer = _blank(old.shares, projection, len(old.present), projection.width)
    layer.present[rows] = True
    for run in runs(len(rows)):
        layer.store(rows[run], old.codes(rows[run]) @ fit[:-1] + fit[-1])
    return layer


def _folded(
    pair: list[Layer],
    weights: np.ndarray,
    shares: dict[str, float],
    sample: np.ndarray,
    options: StageOptions,
) -> Layer:
    unweighted = msgspec.structs.replace(options, weighting=False)
    fusion = fit_fusion(*codes_of(pair, sample), unweighted, weights)
    layer = _blank(shares, None, len(pair[0].present), min(fusion.axes.shape[1], options.axes))
    layer.present = pair[0].present | pair[1].present
    layer.leftover = np.average([old.leftover for old in pair], 0, weights).astype(np.float32)
    for run in runs(len(layer.present)):
        layer.store(run, fusion.project(*codes_of(pair, run))[:, : options.axes])
    return layer
