import numpy as np
import pytest

from benchmarks.harness.images import digits
from viewkeel.model.change.drift import diagnose
from viewkeel.model.embedding.projection import fit_projection


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_are_sent_again_do_not_move_their_view(seed):
    (pixels, _), truth = digits()
    rng = np.random.default_rng(seed)
    old = rng.permutation(np.flatnonzero(truth != seed))[:1_300]
    new = pixels[rng.permutation(len(pixels))[:300]]
    projection = fit_projection(pixels[old], rng)
    assert diagnose(projection, pixels[old], truth[old], new, rng).motion is None
    assert diagnose(projection, pixels[old], truth[old], new + 2 * pixels.std(), rng).motion
