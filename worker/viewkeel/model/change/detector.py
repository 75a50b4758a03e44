"""Notices when rows stop fitting."""

import numpy as np

from viewkeel.model import parameters as tuned
from viewkeel.model.schema import DriftDetector


def observe(detector: DriftDetector, news: np.ndarray, arrivals: np.ndarray) -> None:
    """`news` is 0 for a row that is well explained, and 1 or more for one that is not."""
    if not len(arrivals):
        return
    usual = tuned.TOLERANCE * tuned.DOUBTFUL_SHARE + detector.tolerated
    sums = np.cumsum(np.r_[detector.excess, news - usual])
    lowest = int(sums.argmin())
    if sums[lowest] <= 0:
        detector.onset = int(np.r_[arrivals, arrivals[-1] + 1][lowest])
    detector.excess = float(sums[-1] - min(sums[lowest], 0))
    fading = (1 - 1 / tuned.REFIT_ROWS) ** len(arrivals)
    detector.rate = fading * detector.rate + (1 - fading) * float(news.mean())
    detector.tolerated = min(detector.tolerated, detector.rate)


def excuse(detector: DriftDetector, outliers: int) -> None:
    """Take back so many rows, which have found an explanation."""
    detector.excess = max(detector.excess - tuned.OUTLIER_WEIGHT * outliers, 0.0)


def is_suspicious(detector: DriftDetector) -> bool:
    return detector.excess > tuned.ALARM / 4


def drift(detector: DriftDetector) -> float:
    """From 0, where no more rows fit poorly than may by chance, to 1 where all do."""
    usual = tuned.TOLERANCE * tuned.DOUBTFUL_SHARE
    return float(np.clip((detector.rate - usual) / (1 - usual), 0, 1))
