"""Evidence, in a few numbers, that the stream has left what the labeller knows.

Each sign feeds a running sum that ordinary rows lower and that never falls below 0 (Page's
CUSUM). Such a sum is called a strain here, and is roughly a log likelihood ratio.
"""

from functools import partial

import msgspec
import numpy as np

from viewkeel.model.batches.labelling.labeller import Labeller, Reading
from viewkeel.model.batches.labelling.norms import ORDINARY
from viewkeel.model.stages.linalg import recent_average, squared_distances
from viewkeel.model.stages.misfit import STRANGE

SUSPICION, ALARM = 7.0, 20.0
# The drift figure is the excess of strange rows over their usual share, in about the last rows.
STRANGE_SHARE, DRIFT_ROWS = 0.1, 200
# What a huddled or outlying row adds, and the shares of such rows that add up to nothing.
ROW_STRAIN = 1.5
USUAL_HUDDLED, USUAL_OUTLIERS = 0.1, 0.01
# A row that fits poorly is huddled if this many of the last such rows are nearer than its anchor.
HUDDLE, STRANGERS = 4, 64
MOST_COMPARED = 128
ON_ANCHOR = 1e-5
# The same for remote rows, which add less so that enough for a birth have come by the alarm.
REMOTE_STRAIN, USUAL_REMOTE, REMOTE_ROWS = 0.7, 0.02, 1_000

_NONE = partial(np.zeros, 0, np.float32)


def view_evidence(labeller: Labeller, reading: Reading) -> np.ndarray:
    """Rows by views: positive on the whole once a view's rows are no longer ordinary."""
    strangeness = (reading.view_strangeness * labeller.leanings).clip(-2, 2)
    return (strangeness - ORDINARY * reading.codes.present.astype(np.float32)) / 2


class Watch(msgspec.Struct):
    anchor_strain: np.ndarray = msgspec.field(default_factory=_NONE)
    view_strain: np.ndarray = msgspec.field(default_factory=_NONE)
    huddle_strain: float = 0.0
    outlier_strain: float = 0.0
    remote_strain: float = 0.0
    # The greatest of them all.
    strain: float = 0.0
    # The last rows that fitted poorly.
    strangers: np.ndarray = msgspec.field(default_factory=_NONE)
    # The share of rows that the last review found to be outliers.
    strays: float = 0.0
    # The recent share of strange rows.
    strange: float = 0.0
    # The recent share of remote rows, and its lowest since the last review, which is no news.
    remote: float = 0.0
    tolerated: float = 0.0

    @property
    def drift(self) -> float:
        return max(self.strange - STRANGE_SHARE, 0) / (1 - STRANGE_SHARE)

    def restarted(self, labeller: Labeller, strays: float) -> "Watch":
        return Watch(
            anchor_strain=np.zeros_like(labeller.anchors.shares),
            view_strain=np.zeros(len(labeller.view_names), np.float32),
            strangers=np.zeros((0, labeller.anchors.points.shape[1] - 1), np.float16),
            strays=strays,
            strange=self.strange,
            remote=self.remote,
            tolerated=self.remote,
        )

    def observe(self, labeller: Labeller, reading: Reading, chosen: np.ndarray) -> None:
        watched = reading.legible & chosen
        rows = int(np.count_nonzero(watched))
        if not rows:
            return
        fits = watched & ~reading.outliers
        self.view_strain += watched @ view_evidence(labeller, reading)
        # Rows that fit unusually well gather at a few central anchors, and say nothing new.
        # Nor do copies of one row, whose anchors coincide and share them out by rounding.
        telling = fits & (reading.strangeness > -ORDINARY) & (reading.distances > ON_ANCHOR)
        self.anchor_strain += _crowding(labeller.anchors.shares, reading.anchors[telling])
        strangers = np.flatnonzero(fits & (reading.strangeness > ORDINARY))[-MOST_COMPARED:]
        if len(strangers):
            excess = self._huddled(reading, strangers) - USUAL_HUDDLED * len(strangers)
            self.huddle_strain = max(self.huddle_strain + ROW_STRAIN * excess, 0.0)
        excess = rows * (1 - USUAL_OUTLIERS - 1.5 * self.strays) - int(np.count_nonzero(fits))
        self.outlier_strain = max(self.outlier_strain + ROW_STRAIN * excess, 0.0)
        self._count_remote(int(np.count_nonzero(fits & reading.remote)), rows)

        strains = [np.maximum(s, 0, out=s).max() for s in (self.view_strain, self.anchor_strain)]
        self.strain = float(
            max(*strains, self.huddle_strain, self.outlier_strain, self.remote_strain)
        )
        strange = int(np.count_nonzero(watched & (reading.strangeness > STRANGE))) / rows
        self.strange = recent_average(self.strange, strange, rows, DRIFT_ROWS)

    def _count_remote(self, remote: int, rows: int) -> None:
        excess = remote - rows * (USUAL_REMOTE + 1.5 * self.tolerated)
        self.remote_strain = max(self.remote_strain + REMOTE_STRAIN * excess, 0.0)
        self.remote = recent_average(self.remote, remote / rows, rows, REMOTE_ROWS)
        self.tolerated = min(self.tolerated, self.remote)

    def _huddled(self, reading: Reading, rows: np.ndarray) -> int:
        """Rows that fit poorly by chance are scattered; those of a new concept keep together."""
        points = reading.embedding[rows]
        pool = np.concatenate([self.strangers, points])
        nearer = squared_distances(points, pool) < reading.distances[rows, None] - ON_ANCHOR
        ago = np.arange(len(self.strangers), len(pool))[:, None] - np.arange(len(pool))
        nearer &= (ago > 0) & (ago <= STRANGERS)
        self.strangers = pool[-STRANGERS:].astype(np.float16)
        return int(np.count_nonzero(nearer.sum(axis=1) >= HUDDLE))


def _crowding(shares: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """How much likelier the `chosen` anchors are if each has tripled its share of its cluster."""
    hits = np.bincount(chosen, minlength=shares.size).reshape(shares.shape)
    # A share rests on a few rows, so an average one is added as a margin.
    due = (shares + 1 / shares.shape[1]) * hits.sum(axis=1)[:, None]
    return hits * np.log(3) - 2 * due
