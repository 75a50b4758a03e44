import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from viewkeel.scoring import scores


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-1, 5)), min_size=1, max_size=40))
@example([(0, 3)] * 5)
@example([(0, -1), (1, -1)])
@example([(0, 2), (1, 1), (2, 0)])
def test_nmi_and_ari_are_those_of_scikit_learn(items):
    truth, labels = np.array(items).T
    found = scores(truth, labels)
    assert found["nmi"] == pytest.approx(normalized_mutual_info_score(truth, labels), abs=1e-9)
    assert found["ari"] == pytest.approx(adjusted_rand_score(truth, labels), abs=1e-9)


def test_a_perfect_labelling_scores_exactly_one():
    rng = np.random.default_rng(0)
    truth = rng.integers(37, size=5000)
    assert set(scores(truth, rng.permutation(37)[truth]).values()) == {1.0}


def test_an_item_in_no_cluster_is_wrong():
    found = scores(np.array([0, 0, 0, 1, 1, 1]), np.array([7, 7, 2, -1, -1, 2]))
    assert (found["acc"], found["purity"]) == (0.5, 0.5)
    # One pair is right, of the two that are claimed and the six that are true.
    assert found["f_score"] == 2 / 8
