import numpy as np
import pytest

from viewkeel.model.change.births import Candidates, find_births
from viewkeel.model.linalg import unit_rows
from viewkeel.model.parameters import GRAINS


class Fitted:
    doubt, fringe = 0.8, np.zeros((0, 64), np.float32)


@pytest.mark.parametrize(("rows", "births"), [(8, 0), (40, 1)])
def test_a_topic_close_to_a_cluster_is_born_once_many_rows_show_it(rows, births):
    noise = np.random.default_rng(0).normal(size=(rows, 64))
    points = unit_rows(1 + 0.5 * noise).astype(np.float32)
    scores = np.full(rows, 0.73, np.float32)
    pool = Candidates(points, np.ones(rows, np.float32), scores, 10_000 + 10 * np.arange(rows))
    assert len(find_births(pool, rows, Fitted, GRAINS["medium"].evidence)) == births
