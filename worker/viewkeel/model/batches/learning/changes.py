"""Tells a change in how items are measured from a change in the items."""

import msgspec
import numpy as np

from viewkeel import limits
from viewkeel.model.batches.labelling.encoder import Codes
from viewkeel.model.batches.labelling.labeller import Labeller, Reading
from viewkeel.model.batches.labelling.norms import ORDINARY
from viewkeel.model.batches.sample import Sample
from viewkeel.model.batches.watch import SUSPICION, view_evidence
from viewkeel.model.stages.linalg import sample_rows

# A view has moved if moving it back lowers its median strangeness by this much.
RELIEF = 0.3
# A move that leaves this share of the labels as they were needs no further proof.
SLIGHT = 0.7
# The mean strangeness of a view that may be broken.
BROKEN = 0.7
FITTED_ROWS = 600


class Motion(msgspec.Struct):
    """A view's move as a whole: its centre went from `start` to `end`, and its size changed."""

    start: np.ndarray
    end: np.ndarray
    growth: float

    def forward(self, data: np.ndarray) -> np.ndarray:
        return _mapped(data, self.start, self.growth, self.end)

    def back(self, data: np.ndarray, sign: int = 1) -> np.ndarray:
        return _mapped(data, self.end, sign / self.growth, self.start)


def is_mixed(clusters: np.ndarray, count: int) -> bool:
    """Whether the rows are spread over the clusters, and not gathered in a few."""
    shares = np.bincount(clusters) / max(len(clusters), 1)
    return bool(0 < shares @ shares <= 1 / max(min(count, len(clusters)) / 3, 1.5))


def onset_of(reading: Reading, labeller: Labeller) -> int:
    """The row from which some view stopped fitting; past the last row if none has."""
    totals = np.cumsum(view_evidence(labeller, reading), axis=0)
    totals = np.vstack([np.zeros_like(totals[:1]), totals])
    strain = totals[-1] - totals.min(axis=0)
    if strain.max() < SUSPICION:
        return len(totals)
    # Rows that were only a little strange before a sharp change are no part of it.
    total = totals[:, strain.argmax()]
    rate = strain.max() / (len(total) - 1 - total.argmin())
    return int((total - rate / 2 * np.arange(len(total))).argmin())


def broken_views(labeller: Labeller, reading: Reading, onset: int) -> list[int]:
    """The views, at most half of them, without which the rows from `onset` would be as usual."""
    codes = reading.codes.take(slice(onset, None))
    present = codes.present.sum(axis=0)
    misfit = (reading.view_strangeness[onset:] * labeller.leanings).sum(axis=0)
    suspects = [int(view) for view in np.argsort(-misfit) if misfit[view] > BROKEN * present[view]]
    for count in range(1, min(len(suspects), int(np.count_nonzero(present)) // 2) + 1):
        others = labeller.read_codes(codes.without(suspects[:count]))
        if _is_usual(others, labeller):
            return [v for v in suspects[:count] if not _still_tells(labeller, codes, v, others)]
    return []


def moved_views(
    labeller: Labeller, memory: Sample, fresh: Sample, rng: np.random.Generator
) -> dict[str, Motion]:
    """The dense views that have been shifted or scaled, if that explains the fresh rows."""
    fresh = fresh.take(sample_rows(len(fresh), FITTED_ROWS, rng))
    names = [name for name in labeller.view_names if _is_dense(name, memory, fresh)]

    def read(motions: dict[str, Motion], sign: int = 1) -> Reading:
        undone = {name: motion.back(fresh.views[name], sign) for name, motion in motions.items()}
        return labeller.read(fresh.views | undone, len(fresh))

    # Like is compared with like: each fresh row with a remembered one of the same cluster.
    before = after = read({})
    peers = sample_rows(len(memory), FITTED_ROWS, rng)
    for _ in range(3):
        motions = {name: _motion(memory.views[name][peers], fresh.views[name]) for name in names}
        after = read(motions)
        peers = _peers(memory.labels, np.resize(labeller.ids[after.clusters], 4 * len(fresh)), rng)

    relief = np.median(before.view_strangeness - after.view_strangeness, axis=0)
    moved = {
        name: motions[name] for name in names if relief[labeller.view_names.index(name)] > RELIEF
    }
    if not moved or not _is_usual(after := read(moved), labeller):
        return {}
    # One shapeless cloud can be moved onto any other, and then its mirror image fits as well.
    mirrored = np.median(read(motions, -1).strangeness) - np.median(after.strangeness)
    return moved if mirrored > 1 or np.mean(before.clusters == after.clusters) > SLIGHT else {}


def _mapped(data: np.ndarray, start: np.ndarray, factor: float, end: np.ndarray) -> np.ndarray:
    moved = (data - start) * np.float64(factor) + end
    return moved.clip(-limits.MAGNITUDE, limits.MAGNITUDE).astype(np.result_type(data, start, end))


def _is_usual(reading: Reading, labeller: Labeller) -> bool:
    is_ordinary = bool(np.median(reading.strangeness) < ORDINARY)
    return is_ordinary and is_mixed(reading.clusters, len(labeller.ids))


def _still_tells(labeller: Labeller, codes: Codes, view: int, others: Reading) -> bool:
    """Whether the view alone mostly agrees with the others. Then it has only drifted."""
    rows = codes.present[:, view] & others.legible
    agreed = np.count_nonzero(rows & (labeller.anchors.match_alone(codes, view) == others.clusters))
    chance = 1 / len(labeller.ids)
    return bool(agreed > (1 + chance) / 2 * np.count_nonzero(rows))


def _is_dense(name: str, *samples: Sample) -> bool:
    return all(isinstance(sample.views.get(name), np.ndarray) for sample in samples)


def _peers(remembered: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    order = np.argsort(remembered)
    first, last = (np.searchsorted(remembered[order], wanted, side) for side in ("left", "right"))
    return order[rng.integers(first, np.maximum(last, first + 1)).clip(max=len(order) - 1)]


def _motion(then: np.ndarray, now: np.ndarray) -> Motion:
    (start, spread_then), (end, spread_now) = _moments(then), _moments(now)
    varies = (spread_then > 0) & (spread_now > 0)
    growth = np.median(spread_now[varies] / spread_then[varies]) if varies.any() else 1
    return Motion(start, end, float(growth))


def _moments(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and mean deviation; 0 where it has no value."""
    cells = np.maximum((~np.isnan(data)).sum(axis=0), 1)
    mean = (np.nansum(data, axis=0, dtype=np.float64) / cells).astype(data.dtype)
    return mean, np.nansum(np.abs(data - mean), axis=0, dtype=np.float64) / cells
