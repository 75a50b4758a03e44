"""Made-up sets for a quick run, which shows only that the measures work."""

from string import ascii_lowercase

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks.harness import LabelledSet

ROWS, CLASSES, COLUMNS, ENCODERS = 1_400, 5, 24, 2
NOISE = 0.4
TEXT_LENGTH = 40


def embeddings(name: str) -> LabelledSet:
    """Unit rows around centres that are the name's own, so that two sets share no topic."""
    rng = np.random.default_rng(list(name.encode()))
    truth = rng.integers(CLASSES, size=ROWS)
    centres = rng.standard_normal((ENCODERS, CLASSES, COLUMNS), np.float32)
    noise = NOISE * rng.standard_normal((ENCODERS, ROWS, COLUMNS), np.float32)
    return LabelledSet(name, [normalize(view) for view in centres[:, truth] + noise], truth)


def texts() -> list[str]:
    letters = np.random.default_rng(0).choice(list(ascii_lowercase), (ROWS, TEXT_LENGTH))
    return ["".join(row) for row in letters]
