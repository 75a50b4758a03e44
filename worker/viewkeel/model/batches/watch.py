"""Evidence, in a few numbers, that the stream has left what the labeller knows."""

import msgspec
import numpy as np

from viewkeel.model.batches.labeller import Labeller, Reading
from viewkeel.model.batches.norms import STRANGE

# Strain is a log likelihood ratio that restarts at 0 (Page's CUSUM).
SUSPICION, ALARM = 7.0, 25.0
DRIFT_ROWS = 300
# Clean data has fewer outliers than this.
OUTLIER_ALLOWANCE = 0.01


def evidence(strangeness: np.ndarray, share: float) -> np.ndarray:
    """How much likelier each row is if `share` of the rows have become 2 deviations stranger."""
    return np.log(1 - share + share * np.exp(2 * np.clip(strangeness, -3, 2.5) - 2))


def view_evidence(view_strangeness: np.ndarray) -> np.ndarray:
    """A view is suspect if its rows typically lie a deviation off the norm, on either side."""
    return np.minimum(np.abs(view_strangeness), 2) / 2 - 0.6 * (view_strangeness != 0)


class Watch(msgspec.Struct):
    cluster_strain: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(1))
    view_strain: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(1))
    outlier_strain: float = 0.0
    # The share of outliers that the last review found to be no cluster.
    usual_outliers: float = 0.0
    # The recent share of strange rows.
    strange: float = 0.0

    @property
    def strain(self) -> float:
        return float(max(self.cluster_strain.max(), self.view_strain.max(), self.outlier_strain))

    @property
    def drift(self) -> float:
        return max(self.strange - 0.1, 0) / 0.9

    def restart(self, labeller: Labeller, usual_outliers: float) -> None:
        self.cluster_strain = np.zeros(len(labeller.ids))
        self.view_strain = np.zeros(len(labeller.view_names))
        self.outlier_strain, self.usual_outliers = 0.0, usual_outliers

    def observe(self, reading: Reading, legible: np.ndarray) -> None:
        """`legible` marks the rows that have a known view."""
        rows, fits = max(int(np.count_nonzero(legible)), 1), ~reading.outliers
        weights = evidence(reading.strangeness, 0.4) * fits
        gains = np.bincount(reading.clusters, weights, len(self.cluster_strain))
        self.cluster_strain = np.maximum(self.cluster_strain + gains, 0)
        gains = fits.astype(np.float32) @ view_evidence(reading.view_strangeness)
        self.view_strain = np.maximum(self.view_strain + gains, 0)
        allowed = rows * (OUTLIER_ALLOWANCE + 1.5 * self.usual_outliers)
        gain = 1.5 * (int(np.count_nonzero(legible & ~fits)) - allowed)
        self.outlier_strain = max(self.outlier_strain + gain, 0.0)
        strange = int(np.count_nonzero(reading.strangeness > STRANGE)) / rows
        self.strange += (strange - self.strange) * (1 - (1 - 1 / DRIFT_ROWS) ** rows)
