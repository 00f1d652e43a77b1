"""What holds for every estimator and function alike."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import gpucore
from gpucore import datasets
from gpucore.exceptions import ParameterError

X = datasets.make_simulation((8, 8), n_samples=30).X
# Each with whole numbers for all of its integer parameters.
CORE = {"min_cluster_size": 4, "min_overlap": 5, "n_jobs": 1}
MODELS = [
    gpucore.CoreClustering(random_state=1, **CORE),
    gpucore.CoreModules(random_state=1, **CORE),
    gpucore.CoreSelector(**CORE),
    gpucore.CAST(min_overlap=5, random_state=1, n_jobs=1),
    gpucore.Multidendrogram(3, digits=4, n_jobs=1),
    gpucore.MultiscaleClustering(30, n_init=1, random_state=1, n_jobs=1),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def as_floats(parameters):
    return {name: float(value) for name, value in parameters.items() if type(value) is int}


@each_model
def test_variables_lists_the_labels_and_needs_a_fit(model):
    with pytest.raises(NotFittedError):
        model.variables()
    fitted = clone(model).fit(X)
    np.testing.assert_array_equal(fitted.variables()["cluster"], fitted.labels_)


@each_model
@pytest.mark.parametrize(
    "bad",
    [X[0], X[:0], np.where(X > 2, np.inf, X), [[1, 2], [3]], [["a", "b"], ["c", "d"]], X + 1j],
    ids=["vector", "empty", "infinite", "ragged", "text", "complex"],
)
def test_bad_data_is_a_parameter_error(model, bad):
    with pytest.raises(ParameterError):
        clone(model).fit(bad)


@each_model
def test_estimators_take_whole_numbers_as_floats(model):
    from_r = clone(model).set_params(**as_floats(model.get_params()))
    assert from_r.fit(X).variables().equals(clone(model).fit(X).variables())
    with pytest.raises(ParameterError, match="n_jobs"):
        from_r.set_params(n_jobs=1.5).fit(X)


LABELS = np.repeat([0, 1], 8)
CALLS = {
    "hub_genes": (gpucore.hub_genes, (LABELS, X), {"n_hubs": 2}),
    "preservation": (
        gpucore.module_preservation,
        (LABELS, X, X[::-1]),
        {"n_permutations": 5, "random_state": 1},
    ),
    "sweep": (lambda **given: gpucore.sweep(X, **given).table, (), CORE),
    "simulation": (datasets.make_simulation, ([3.0],), {"n_samples": 4, "random_state": 1}),
    "modules": (datasets.make_modules, (), {"n_samples": 4, "n_variables": 9, "random_state": 1}),
    "noise": (datasets.make_noise, ("binary",), {"n_samples": 4, "n_variables": 3}),
    "roads": (datasets.make_roads, (), {"side": 3, "random_state": 1}),
    "counts": (
        datasets.make_counts,
        (),
        {"n_samples": 4, "n_variables": 90, "n_programmes": 1, "n_batches": 2, "random_state": 1},
    ),
    "graph": (gpucore.Graph.from_edges, ([0.0], [1.0]), {"n_nodes": 3}),
}


@pytest.mark.parametrize(("function", "arguments", "options"), CALLS.values(), ids=CALLS)
def test_functions_take_whole_numbers_as_floats(function, arguments, options):
    assert str(function(*arguments, **as_floats(options))) == str(function(*arguments, **options))
