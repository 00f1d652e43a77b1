from itertools import combinations, permutations

import numpy as np
import pytest

from gpucore.metrics import pair_jaccard, r_score, success_ratio

SCORES = [r_score, success_ratio, pair_jaccard]


def together(labels):
    return {(i, j) for i, j in combinations(range(len(labels)), 2) if labels[i] == labels[j] != -1}


@pytest.mark.parametrize("seed", range(10))
def test_scores_match_their_definitions(seed):
    true, found = np.random.default_rng(seed).integers(-1, 4, (2, 25))
    overlap = np.array([[np.sum((true == a) & (found == b)) for b in range(4)] for a in range(4)])
    matched = max(overlap[range(4), order].sum() for order in permutations(range(4)))
    assert r_score(true, found) == overlap.max(axis=0).sum() / 25
    assert success_ratio(true, found) == (matched + np.sum((true == -1) & (found == -1))) / 25
    both, either = together(true) & together(found), together(true) | together(found)
    assert pair_jaccard(true, found) == len(both) / len(either)


def test_the_published_iris_scores():
    true = np.repeat(["setosa", "versicolor", "virginica"], 50)
    found = np.repeat([2, 0, 1], 50)
    found[[68, 72, 73, 76, 77, 83, 87, 90]] = 1
    assert success_ratio(true, found) == pytest.approx(0.9467, abs=5e-5)
    assert pair_jaccard(true, found) == pytest.approx(0.8194, abs=5e-5)


@pytest.mark.parametrize("score", SCORES)
def test_extremes(score):
    assert score([0, 0, 1, 1], [7, 7, 3, 3]) == 1
    assert score([0, 1, 2], [2, 1, 0]) == 1
    assert score([0, 0, 1, 1], [-1] * 4) == 0


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(
    ("labels", "cause"),
    [([0], "1 true labels and 2"), ([], "non-empty"), ([[0, 1]], "shape"), ([0, np.nan], "lacks")],
)
def test_bad_labels(score, labels, cause):
    with pytest.raises(ValueError, match=cause):
        score(labels, [0, 1])
