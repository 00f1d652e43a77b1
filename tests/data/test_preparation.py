import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpucore import CoreClustering, CoreModules, Graph
from gpucore.data.samples.amounts import examine
from gpucore.data.samples.depth import Sizes
from gpucore.datasets import make_counts, make_modules
from gpucore.exceptions import ParameterError, PreparationWarning

TABLES = {
    "counts": {
        "bulk": lambda rng: rng.poisson(rng.lognormal(3, 2, 200), (20, 200)),
        "cells": lambda rng: sparse.csc_array(rng.poisson(rng.lognormal(-2, 1.5, 200), (300, 200))),
    },
    "log": {"intensities": lambda rng: rng.lognormal(7, 1.5, (20, 200))},
    "none": {
        "log values": lambda rng: rng.normal(8, 1.5, (20, 200)),
        "log counts": lambda rng: np.log1p(rng.poisson(rng.lognormal(1, 2, 200), (20, 200))),
        "scores": lambda rng: rng.normal(size=(20, 200)),
        "genotypes": lambda rng: rng.binomial(2, 0.2, (50, 200)),
        "marks": lambda rng: rng.integers(1, 8, (50, 200)),
        "shares": lambda rng: rng.beta(0.5, 0.5, (20, 200)),
        "few columns": lambda rng: rng.poisson(50, (100, 20)),
    },
}


@pytest.mark.parametrize(("scale", "name"), [(s, name) for s in TABLES for name in TABLES[s]])
def test_the_scale_is_recognised(scale, name):
    assert examine(TABLES[scale][name](np.random.default_rng(0)) * 1.0).kind == scale


def test_size_factors_follow_depth_and_not_one_abundant_gene():
    counts = make_counts(40, 500, n_batches=1)
    X = counts.X.toarray().astype(float)
    X[:, 0] = X.sum(axis=1) * (np.arange(40) % 2)
    assert np.std(np.log(Sizes.fit(X, 1.0).factors(X) / counts.depth)) < 0.08


def test_a_fit_says_what_it_did():
    X = make_counts(40, 200, n_programmes=2).X
    with pytest.warns(PreparationWarning, match="raw counts.*divided by each sample's depth"):
        assert CoreModules().fit(X).normalize_ == "counts"
    assert CoreModules(normalize="none").fit(X).preparation_ is None
    assert CoreClustering().fit(X).preparation_ is None
    with pytest.raises(ParameterError, match="holds a negative one"):
        CoreModules(normalize="log").fit(-X)


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_covariates_are_removed_by_least_squares(backend, form, gaps):
    rng = np.random.default_rng(0)
    known = pd.DataFrame({"age": rng.normal(50, 9, 60), "site": rng.choice(list("abc"), 60)})
    design = pd.get_dummies(known).to_numpy(float)
    X = np.maximum(make_modules(60, 120).X + design @ rng.normal(0, 0.02, (4, 120)), 0)
    X[rng.random(X.shape) < gaps] = np.nan
    residuals = X.copy()
    for column in residuals.T:
        seen = ~np.isnan(column)
        column -= design @ np.linalg.lstsq(design[seen], column[seen])[0]
    options = {"min_coherence": 0.4, "method": "standard"}
    found = CoreClustering(backend=backend, **options).fit(form(X), covariates=known)
    expected = CoreClustering(**options).fit(residuals)
    np.testing.assert_allclose(found.forest_.weight, expected.forest_.weight, atol=1e-10)
    assert found.labels_.tolist() == expected.labels_.tolist()


def test_covariates_are_matched_by_name():
    counts = make_counts(40, 200, n_programmes=2)
    X = pd.DataFrame(counts.X.toarray()).rename(index="s{}".format)
    known = pd.DataFrame({"batch": counts.batch}, X.index)
    expected = CoreModules().fit_predict(X, covariates=known)
    assert CoreModules().fit_predict(X, covariates=known[::-1]).tolist() == expected.tolist()
    for bad, cause in (
        (known[1:], "lacks 1 of the samples, such as 's0'"),
        (known.mask(known.index.to_numpy()[:, None] == "s3"), "no value for 1 sample.*'s3'"),
        (pd.DataFrame(np.random.default_rng(0).random((40, 38)), X.index), "too little"),
    ):
        with pytest.raises(ParameterError, match=cause):
            CoreModules().fit(X, covariates=bad)
    with pytest.raises(ParameterError, match="not to a graph"):
        CoreClustering(min_coherence=0.5).fit(Graph.from_edges([0], [1]), covariates=[0, 1])


def test_sparse_counts_are_never_dense_whole():
    small = make_counts(600, 400, median=0.1, n_programmes=2)
    CoreModules().fit(small.X, covariates={"batch": small.batch})  # compiles
    n, p, rng = 40_000, 4000, np.random.default_rng(0)
    places = rng.integers(n, size=800_000), rng.integers(p, size=800_000)
    X = sparse.csc_array((rng.geometric(0.5, 800_000).astype(float), places), (n, p))
    X = sparse.hstack([X, X[:, [0] * 10] + X[:, 1:11]])
    tracemalloc.start()
    model = CoreModules().fit(X, covariates={"batch": np.arange(n) % 3})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (model.labels_[-10:] == 0).all()
    assert peak < 4 * n * p
