"""Preparation must keep the biology of amounts, and leave other values alone."""

import numpy as np
import pytest

from benchmarks.modules_simulated import jaccard, plant
from gpucore import CoreModules


def draw_counts(rng, depth, effects):
    """Negative binomial counts of genes with log-normal means."""
    means = depth[:, None] * rng.lognormal(4, 1.2, effects.shape[1]) * effects
    return rng.poisson(means * rng.gamma(20, 0.05, means.shape)).astype(float)


def test_a_change_is_found_although_the_cases_are_deeper():
    rng, is_case = np.random.default_rng(0), np.arange(40) % 2 == 1
    effects, planted = np.ones((40, 1500)), np.where(np.arange(1500) < 100, 0, -1)
    effects[is_case, :100] = 3
    X = draw_counts(rng, rng.lognormal(0, 0.3, 40) * np.where(is_case, 4, 1), effects)
    assert jaccard(planted, CoreModules().fit_predict(X)) > 0.7


def test_a_one_sided_change_makes_no_mirror_module():
    rng = np.random.default_rng(0)
    effects = np.ones((200, 1500))
    effects[::2, :300] = 2
    labels = CoreModules().fit_predict(draw_counts(rng, rng.lognormal(0, 0.5, 200), effects))
    assert labels.max() == 0
    assert np.mean(labels[:300] == 0) > 0.9


def unseen_as_zero(X, rng):
    """Intensities, of which some samples lack many."""
    intensities = (X + 5) * 1e5 * rng.uniform(1, 1.01, X.shape)
    return np.where(rng.random(X.shape) < rng.uniform(0, 0.3, (len(X), 1)), 0, intensities)


FORMS = {
    "fractional counts": lambda X, rng: X * rng.uniform(0.9, 1.1, X.shape),
    "shares": lambda X, rng: X / X.sum(axis=1, keepdims=True),
    "counts in another unit": lambda X, rng: X * 1e-4,
    "TPM": lambda X, rng: 1e6 * FORMS["shares"](X / rng.lognormal(0, 0.7, X.shape[1]), rng),
    "intensities with 0 for not seen": unseen_as_zero,
}


@pytest.mark.parametrize("form", FORMS)
def test_amounts_of_every_kind_give_the_module(form):
    rng, planted = np.random.default_rng(0), np.where(np.arange(600) < 40, 0, -1)
    effects = np.exp(0.7 * rng.normal(size=(60, 1)) * (planted == 0))
    X = FORMS[form](draw_counts(rng, rng.lognormal(0, 0.6, 60), effects), rng)
    model = CoreModules().fit(X)
    assert (model.normalize_, model.n_clusters_) == ("counts", 1)
    assert jaccard(planted, model.labels_) > 0.85


OTHERS = {
    "exam marks": (100, 200, lambda Z, rng: np.clip(60 + 15 * Z, 0, 100).round()),
    "sensors": (100, 200, lambda Z, rng: (rng.lognormal(7, 1, 200) * (1 + 0.03 * Z)).round()),
    "lab values": (25, 40, lambda Z, rng: rng.lognormal(2, 2, 40) * np.exp(0.3 * Z)),
    "few genotypes": (25, 40, lambda Z, rng: np.digitize(Z, [0, 1.3])),
    "genotypes": (100, 200, lambda Z, rng: np.digitize(Z - rng.uniform(0, 1, 200), [0, 1.3])),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_other_values_are_left_alone(kind):
    size, p, convert = OTHERS[kind]
    Z, planted = plant(150, 1, 0.6, 0, 0, size, p - size)
    model = CoreModules().fit(convert(Z, np.random.default_rng(0)))
    assert model.preparation_ is None
    assert jaccard(planted, model.labels_) > 0.9


def test_rare_genes_are_set_aside_and_counted():
    rng = np.random.default_rng(0)
    X = np.hstack(
        [draw_counts(rng, np.ones(30), np.full((30, 300), 50.0)), rng.poisson(0.2, (30, 200))]
    )
    model = CoreModules().fit(X)
    assert (model.variables()["reason"] == "too rare").tolist() == [False] * 300 + [True] * 200
    assert "200 variable(s) too rare" in str(model.preparation_)


def test_a_sample_without_a_count_is_left_out():
    rng = np.random.default_rng(0)
    effects = np.exp(rng.normal(size=(40, 1)) * (np.arange(300) < 30))
    X = draw_counts(rng, rng.lognormal(0, 0.5, 40), effects)
    labels = CoreModules().fit_predict(np.vstack([X, np.zeros(300)]))
    assert labels.tolist() == CoreModules().fit_predict(X).tolist()
