"""Bind every call that gpucore makes of cuGraph and cuDF to the real libraries, with no GPU.

This needs the `rapids12` or `rapids13` extra, and nothing here skips. The calls are recorded as
gpucore makes them on the stand-ins, which offer nothing else to call.
"""

import ast
import functools
import inspect
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import cudf
import cugraph
import numpy as np
import pandas as pd
import pylibcugraph
import pytest
from cugraph.structure.graph_implementation.simpleGraph import simpleGraphImpl
from dask_cuda.worker_common import worker_plugins

from gpucore import Graph
from gpucore.backends import get_backend
from gpucore.backends.dask.worker import _has_gpu
from gpucore.backends.interface import ClusterGraph
from gpucore.backends.rapids.library import import_cugraph
from gpucore.data.inputs.arrays import library, to_host
from gpucore.data.inputs.tables import as_table
from tests.backends.rapids import standin_cudf, standin_cugraph, standin_pylibcugraph

# A stand-in, and the real class or module that it stands for.
TWINS = {
    standin_pylibcugraph: pylibcugraph,
    standin_pylibcugraph.ResourceHandle: pylibcugraph.ResourceHandle,
    standin_pylibcugraph.GraphProperties: pylibcugraph.GraphProperties,
    standin_pylibcugraph.SGGraph: pylibcugraph.SGGraph,
    standin_cudf: cudf,
    standin_cudf.DataFrame: cudf.DataFrame,
    standin_cudf.Series: cudf.Series,
    standin_cudf.Index: cudf.Index,
    standin_cugraph.Graph: cugraph.Graph,
    standin_cugraph._Filled: simpleGraphImpl,  # a graph passes these calls on to it
}
EXPECTED = """
    pylibcugraph.minimum_spanning_tree pylibcugraph.sssp ResourceHandle.__init__
    GraphProperties.__init__ SGGraph.__init__ cudf.from_pandas DataFrame.__getitem__
    DataFrame.astype DataFrame.columns DataFrame.dtypes DataFrame.index DataFrame.ndim
    DataFrame.to_cupy DataFrame.to_pandas Index.to_pandas Series.to_pandas Graph.__getattr__
    Graph.is_multi_gpu Graph.is_weighted simpleGraphImpl.decompress_to_edgelist
    simpleGraphImpl.nodes Series.dtype Series.null_count Series.to_cupy
"""


def members(standin):
    """Yield the functions and properties of a stand-in."""
    for name, member in inspect.getmembers(standin):
        is_function = inspect.isfunction(member) and "standin" in member.__module__
        if is_function or isinstance(member, property):
            yield name, member


def real_signature(owner, name):
    """Cython hides the signatures of constructors, so those are read from the shipped source."""
    if name != "__init__":
        return inspect.signature(getattr(owner, name))
    text = Path(sys.modules[owner.__module__].__file__).with_name(
        owner.__module__.rpartition(".")[2] + ".pyx"
    )
    pattern = rf"cdef class {owner.__name__}\b.*?def __cinit__\((.*?)\):"
    listed = re.search(pattern, text.read_text(), re.DOTALL)[1].split(",")
    parameters = []
    for declaration, _, default in (each.partition("=") for each in listed):
        value = ast.literal_eval(default) if default else inspect.Parameter.empty
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters.append(inspect.Parameter(declaration.split()[-1], kind, default=value))
    return inspect.Signature(parameters)


@pytest.fixture
def calls(rapids_standins, monkeypatch):
    """Use every feature of gpucore that touches RAPIDS; list what it called, and with what."""
    calls = []

    def recording(owner, name, function):
        @functools.wraps(function)
        def recorded(*args, **kwargs):
            if sys._getframe(1).f_globals["__name__"].startswith("gpucore."):
                calls.append((owner, name, function, args, kwargs))
            return function(*args, **kwargs)

        return recorded

    for standin, owner in TWINS.items():
        for name, member in members(standin):
            if isinstance(member, property):
                monkeypatch.setattr(standin, name, property(recording(owner, name, member.fget)))
            else:
                monkeypatch.setattr(standin, name, recording(owner, name, member))

    frame = standin_cudf.from_pandas(
        pd.DataFrame({"source": [0, 1], "target": [1, 2], "weight": [0.5, 0.25]})
    )
    as_table(frame)
    to_host(frame)
    Graph.from_frame(frame).to_frame()
    graph = standin_cugraph.Graph()
    graph.from_cudf_edgelist(frame, "source", "target", weight="weight")
    backend = get_backend("rapids")
    backend.spanning_forest([Graph.from_cugraph(graph).edges], 3)
    pair = ClusterGraph(np.array([0, 2]), np.arange(3), np.array([1, 0], np.int32), np.ones(2))
    backend.search(pair)(np.zeros(1, np.int32))
    return calls


def test_every_call_binds_to_the_real_signature(calls):
    assert {f"{owner.__name__}.{name}" for owner, name, *_ in calls} == set(EXPECTED.split())
    for owner, name, standin, args, kwargs in calls:
        if inspect.isdatadescriptor(inspect.getattr_static(owner, name)):
            assert len(args) == 1, name
            continue
        real, ours = real_signature(owner, name), inspect.signature(standin)
        bound = real.bind(*args, **kwargs).arguments
        assert list(bound) == list(ours.bind(*args, **kwargs).arguments), name
        for left_out in ours.parameters.keys() - bound.keys():
            assert real.parameters[left_out].default == ours.parameters[left_out].default, left_out


def test_the_results_have_the_order_that_is_unpacked():
    folder = Path(pylibcugraph.__file__).parent
    for stem, results in {
        "minimum_spanning_tree": "sources destinations edge_weights subgraph_offsets",
        "sssp": "vertices distances predecessors",
    }.items():
        returned = (folder / f"{stem}.pyx").read_text().rpartition("return")[2]
        assert re.findall(r"cupy_(\w+)", returned) == results.split()


def test_the_real_libraries_are_recognised():
    assert import_cugraph() is pylibcugraph
    for kind, name in {
        cudf.DataFrame: "cudf",
        cudf.Series: "cudf",
        cugraph.Graph: "cugraph",
    }.items():
        assert library(object.__new__(kind)) == name
    assert to_host(cudf.RangeIndex(3)).equals(pd.RangeIndex(3))


def test_a_dask_cuda_worker_is_recognised(monkeypatch):
    monkeypatch.setenv("DASK_CUDA_TEST_DISABLE_DEVICE_SPECIFIC", "1")
    plugins = worker_plugins(**dict.fromkeys(inspect.signature(worker_plugins).parameters))
    state = SimpleNamespace(total_resources={})
    assert _has_gpu(SimpleNamespace(plugins=dict(enumerate(plugins)), state=state))


def test_no_cudf_type_but_numbers_passes_for_numeric():
    kinds = [cudf.CategoricalDtype(), cudf.ListDtype("int32"), cudf.Decimal64Dtype(9, 2)]
    kinds += [cudf.StructDtype({"a": "int32"}), cudf.dtype("str")]
    assert not any(dtype.kind in "biuf" for dtype in kinds)
