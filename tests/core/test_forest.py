"""Sampling rounds are skipped where the floor prunes, and only there."""

import numpy as np
import pytest

from gpucore.core import forest
from gpucore.core.opening import open_source
from tests import oracle

P = 1500


def table(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, P))
    if kind == "copies":
        return X[:, rng.integers(3, size=P)]
    members = {
        "noise": np.arange(P),
        "small modules": np.arange(P) // 4,
        "huge modules": np.where(np.arange(P) % 2, np.arange(P) % 4, np.arange(P)),
        "one factor": np.zeros(P, int),
    }[kind]
    return X[:, members] + 0.3 * rng.normal(size=X.shape)


def watched(X, floor, seed, monkeypatch):
    """Return the forest, the number of sweeps, and how many pairs beat their bars."""
    source, sweeps, kept = open_source(X, backend="cpu", random_state=seed), [], []
    candidates = source.weights.candidates

    def counted(sweep, advance):
        sweeps.append(sweep)
        for batch in candidates(sweep, advance):
            kept.append(batch.size)
            yield batch

    monkeypatch.setattr(source.weights, "candidates", counted)
    return forest.source_forest(source, floor), len(sweeps), sum(kept)


@pytest.mark.parametrize("kind", ["noise", "small modules", "huge modules", "one factor", "copies"])
def test_the_work_stays_linear_and_the_forest_exact(kind, monkeypatch):
    X = table(kind)
    whole = forest.source_forest(open_source(X, backend="cpu"))
    expected = oracle.edge_list(forest.at_least(whole, 0.7))
    for seed in range(3):
        found, n_sweeps, n_kept = watched(X, 0.7, seed, monkeypatch)
        assert oracle.edge_list(found) == expected
        assert (n_sweeps == 1) == (kind in ("noise", "small modules"))
        with monkeypatch.context() as every_round:
            every_round.setattr(forest, "ROUND_PAIRS", -1)
            least = watched(X, 0.7, seed, every_round)[2]
        assert n_kept < min(least + 30 * P, 60 * P)


@pytest.mark.parametrize(("p", "floor", "most"), [(200, 0.5, 0), (300, 0.5, 150), (300, 0.0, 0)])
def test_the_estimate_reads_each_column_about_once(p, floor, most, monkeypatch):
    source, drawn = open_source(table("noise")[:, :p], backend="cpu"), []
    weigh = forest.pair_weights
    monkeypatch.setattr(forest, "pair_weights", lambda *a: drawn.append(len(a[1])) or weigh(*a))
    forest.source_forest(source, floor)
    assert sum(drawn) == most
