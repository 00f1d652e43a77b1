"""Columns prepared by kernels hold the same bits as those of the `cpu` back end."""

import numpy as np
import pytest
from scipy import sparse

from gpucore.data.inputs.arrays import to_host
from gpucore.data.measures import MEASURES, get_measure
from tests import samples


def assert_same(found, expected):
    expected = expected._replace(values=expected.values.astype(np.float64))  # a host may not
    for name, ours, theirs in zip(expected._fields, found, expected, strict=True):
        np.testing.assert_array_equal(to_host(ours), theirs, err_msg=name, strict=True)


def awkward(n):
    rng = np.random.default_rng(n)
    X = np.hstack([samples.data(kind, 0, n) for kind in ("modules", "gaps", "outliers")])
    X[:, 0], X[:, 1], X[:, 2], X[1:, 3] = 0.1, np.nan, 0, np.nan
    X[:, 4:8] *= [1e-320, 1e-305, 1e300, 1e-40]
    X[:, 8] = 1 + rng.integers(5, size=n) * 2.0**-52
    X[:, 9] = 1 + rng.integers(7, size=n) * 2.0**-52
    X[:, 10:20] *= rng.random((n, 10)) < 0.3
    X[:, 20:30] = np.round(X[:, 20:30])
    return X


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("similarity", MEASURES)
@pytest.mark.parametrize("n", [2, 8, 23])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_transforms(cuda, cpu, similarity, n, form):
    X = form(awkward(n))
    assert_same(*(each.columns(X, get_measure(similarity)) for each in (cuda, cpu)))


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "view", [lambda X: X, lambda X: X.T, lambda X: X[::-2, 1::3], lambda X: X.T[::3, :1]]
)
def test_any_strides_on_the_host_or_the_device(cuda, cpu, cupy, dtype, view):
    X = samples.data("gaps", 1, 90, 70).astype(dtype)
    X[:, 1] *= 1e-41  # subnormal as float32
    resident = cupy.asarray(X)
    for values in (X, resident):
        assert_same(
            cuda.columns(view(values), get_measure("pearson")),
            cpu.columns(view(X), get_measure("pearson")),
        )
    np.testing.assert_array_equal(resident.get(), X)


@pytest.mark.parametrize("similarity", MEASURES)
def test_infinite_values_are_reported_under_every_transform(cuda, similarity):
    X = samples.data("gaps", 0)
    X[3, 5], X[:, 9] = -np.inf, np.inf
    assert np.flatnonzero(
        np.isinf(cuda.columns(X, get_measure(similarity)).squares.get())
    ).tolist() == [5, 9]
