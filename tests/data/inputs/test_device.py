"""Input that lives on a GPU gives the host's result, and cuDF comes back for RAPIDS input."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpucore import CoreClustering, Graph, load, save
from gpucore.data.inputs.arrays import library, to_host
from gpucore.data.inputs.tables import as_table
from tests import samples

OPTIONS = {"min_cluster_size": 3, "min_coherence": 0.4}
X = samples.data("modules", 0, p=24)
FRAME = pd.DataFrame(X, [f"s{i}" for i in range(len(X))], [f"g{j}" for j in range(24)])


class DLPack:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


class Tensor(DLPack):
    """Like a PyTorch tensor that tracks gradients, it exports only once detached."""

    requires_grad = True

    def __dlpack__(self, **options):
        raise BufferError("Can't export tensors that require gradient, use tensor.detach()")

    def detach(self):
        return DLPack(self._array)


class ArrayInterface:
    """Offers nothing but the CUDA array interface."""

    def __init__(self, array):
        self._array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def device_sparse(matrix):
    from cupyx.scipy.sparse import csr_matrix

    return csr_matrix(sparse.csr_matrix(matrix))


def edge_frame(name):
    u, v = np.triu_indices(24, 1)
    weight = np.abs(np.corrcoef(X.T))[u, v]
    frame = pd.DataFrame({"a": map(name, u.tolist()), "b": map(name, v.tolist()), "w": weight})
    return frame[frame["w"] > 0.3].sample(frac=1, random_state=0)


def cugraph_graph(rapids, frame, directed=False, source="a", destination="b", **options):
    graph = rapids.cugraph.Graph(directed=directed)
    graph.from_cudf_edgelist(rapids.cudf.from_pandas(frame), source, destination, **options)
    return graph


def rows(table):
    table = to_host(table)
    lists = {"members": table["members"].map(list)} if "members" in table else {}
    table = table.assign(**lists).astype(object)
    return table.where(table.notna(), None).reset_index().to_dict("records")


def assert_same_tables(given, on_host, backend_used, kind, **options):
    model = CoreClustering(**OPTIONS | options).fit(given)
    reference = CoreClustering(**OPTIONS | options | {"backend": "cpu"}).fit(on_host)
    assert reference.n_clusters_ > 1
    assert model.backend_ == backend_used
    assert type(model.labels_) is np.ndarray
    for table in ("summary", "variables"):
        assert library(getattr(model, table)()) == kind
        assert rows(getattr(model, table)()) == rows(getattr(reference, table)())
    return model


@pytest.mark.parametrize("wrap", [lambda array: array, DLPack, Tensor, ArrayInterface])
def test_device_arrays_are_viewed_in_place(cupy, wrap):
    array = cupy.asarray(X.astype(np.float32))[:, ::-1][1:]
    assert as_table(wrap(array)).values.data.ptr == array.data.ptr
    assert_same_tables(wrap(array), array.get(), "cuda", "pandas")
    assert_same_tables(wrap(array), array.get(), "cpu", "pandas", backend="cpu")


@pytest.mark.parametrize("wrap", [DLPack, Tensor])
def test_host_arrays_come_in_through_dlpack(wrap):
    assert_same_tables(wrap(X), X, "cpu", "pandas")


def test_sparse_device_matrices(cupy):
    counts = np.maximum(X, 0)
    assert_same_tables(device_sparse(counts), counts, "cuda", "pandas")
    W = np.maximum(np.corrcoef(X.T), 0).round(3)
    found = CoreClustering(similarity="precomputed", **OPTIONS).fit_predict(device_sparse(W))
    expected = CoreClustering(similarity="precomputed", **OPTIONS).fit_predict(W)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("types", ["float64", "float32", "mixed"])
def test_cudf_frames_give_cudf_tables(rapids, types):
    frame = FRAME.mask(np.eye(*X.shape, dtype=bool))
    if types == "mixed":
        frame = frame.assign(g0=frame["g0"].round().astype("Int16"), g1=FRAME["g1"] > 0)
    else:
        frame = frame.astype(types)
    model = assert_same_tables(rapids.cudf.from_pandas(frame), frame, "rapids", "cudf")
    assert model.feature_names_in_.tolist() == list(frame)
    assert library(model.forest_.to_frame()) == "cudf"
    assert library(model.fit(frame).summary()) == "pandas"


def test_cudf_tables_also_come_from_other_back_ends(rapids, monkeypatch):
    frame = rapids.cudf.from_pandas(FRAME)
    assert_same_tables(frame, FRAME, "cpu", "cudf", backend="cpu")
    monkeypatch.setitem(sys.modules, "pylibcugraph", None)
    assert_same_tables(frame, FRAME, "cuda", "cudf")


@pytest.mark.parametrize("options", [{"min_cluster_size": 30}, {"representative": None}])
def test_tables_with_empty_columns_convert(rapids, options):
    model = CoreClustering(**OPTIONS | options).fit(rapids.cudf.from_pandas(FRAME))
    assert library(model.summary()) == library(model.variables()) == "cudf"


def test_names_that_cudf_cannot_hold_stay_in_pandas(rapids):
    frame = FRAME.rename(columns={"g0": 0})
    model = CoreClustering(**OPTIONS).fit(rapids.cudf.from_pandas(frame))
    assert model.variables()["variable"].tolist() == list(frame)


@pytest.mark.parametrize("missing", ["library", "gpu"])
def test_a_model_unpickles_and_gives_its_tables_without_a_gpu(rapids, cupy, monkeypatch, missing):
    model = CoreClustering(**OPTIONS).fit(rapids.cudf.from_pandas(FRAME))
    stored, expected = pickle.dumps(model), rows(model.summary())
    if missing == "gpu":
        monkeypatch.setattr(cupy, "is_available", lambda: False)
    else:
        for name in ("cupy", "cudf", "cugraph", "pylibcugraph"):
            monkeypatch.setitem(sys.modules, name, None)
    restored = pickle.loads(stored)
    assert library(restored.summary()) == library(restored.forest_.to_frame()) == "pandas"
    assert rows(restored.summary()) == expected


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_text_columns_of_a_cudf_frame_are_named(rapids, dtype):
    frame = FRAME.assign(tissue=pd.Series("liver", FRAME.index, dtype))
    with pytest.raises(ValueError, match=r"Column 24 \('tissue'\) holds .*, not numbers"):
        CoreClustering().fit(rapids.cudf.from_pandas(frame))
    with pytest.raises(ValueError, match="Expected a 2-D matrix"):
        CoreClustering().fit(rapids.cudf.from_pandas(frame["tissue"]))


@pytest.mark.parametrize("name", ["node {}".format, lambda node: 10**12 - 7 * node])
@pytest.mark.parametrize("form", ["frame", "undirected", "directed"])
def test_rapids_graphs_keep_their_names(rapids, name, form):
    frame = edge_frame(name)
    if form == "frame":
        given = Graph.from_frame(rapids.cudf.from_pandas(frame), "a", "b", "w")
        assert library(given.to_frame()) == "cudf"
    else:
        given = cugraph_graph(rapids, frame, form == "directed", weight="w")
    assert_same_tables(given, Graph.from_frame(frame, "a", "b", "w"), "rapids", "cudf")


@pytest.mark.parametrize("types", ["i4 i4 f8", "i8 u4 f4", "f8 f4 i8"])
@pytest.mark.parametrize("wrap", [lambda array: array, DLPack])
def test_device_edge_lists_give_the_hosts_graph(cupy, scale, types, wrap):
    u, v, weight, _ = samples.graph(1, 30 * scale, 900 * scale)
    columns = [
        each.astype(kind) for each, kind in zip((u, v, 4 * weight), types.split(), strict=True)
    ]
    strided = [wrap(cupy.asarray(np.repeat(column, 2))[::2]) for column in columns]
    graph, expected = Graph.from_edges(*strided), Graph.from_edges(*columns)
    assert library(graph.resident.u) == "cupy"
    assert (graph.n_nodes, graph.n_edges) == (expected.n_nodes, expected.n_edges)
    for found, wanted in zip(graph.edges, expected.edges, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        *samples.BAD_EDGES,
        (([0], [9], [1]), "from 0 to 8"),
    ],
)
def test_bad_device_edges_name_their_cause(cupy, columns, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_edges(*map(cupy.asarray, columns), n_nodes=9)


@pytest.mark.parametrize("weight", [[0.0, 1.0], np.float32([1e-42, 1])])
def test_device_edge_lists_of_loops_zeros_and_subnormals(cupy, weight):
    columns = [0, 4], [1, 4], weight
    graph = Graph.from_edges(*map(cupy.asarray, columns))
    assert graph.n_nodes == 5
    assert rows(graph.to_frame()) == rows(Graph.from_edges(*columns).to_frame())


def test_a_device_graph_is_fitted_where_it_is_and_stored_from_the_host(simulator, cupy, tmp_path):
    edges = samples.grid(30, [0.2, 0.6, 1])[:3]
    graph, on_host = Graph.from_edges(*map(cupy.asarray, edges)), Graph.from_edges(*edges)
    assert simulator.counts.bytes_down < 100
    assert_same_tables(graph, on_host, "cuda", "pandas")
    assert not {"u", "v", "weight"} & set(vars(graph))
    save(graph, tmp_path / "graph.npz")
    for restored in (load(tmp_path / "graph.npz"), pickle.loads(pickle.dumps(graph))):
        assert restored.resident is None
        assert restored.to_frame().equals(on_host.to_frame())
    assert_same_tables(graph, on_host, "cpu", "pandas", backend="cpu")


def test_rapids_graphs_with_integer_names_stay_on_the_device(rapids):
    frame = edge_frame(lambda node: 10**17 - 7 * node)
    expected = rows(Graph.from_frame(frame, "a", "b", "w").to_frame())
    for graph in (
        Graph.from_frame(rapids.cudf.from_pandas(frame), "a", "b", "w"),
        Graph.from_cugraph(cugraph_graph(rapids, frame, weight="w")),
    ):
        assert graph.resident is not None
        assert rows(graph.to_frame()) == expected
    lacking = frame.astype({"a": "Int64"}).mask(frame["w"] == frame["w"].max()).assign(w=1.0)
    with pytest.raises(ValueError, match="lacks a node"):
        Graph.from_frame(rapids.cudf.from_pandas(lacking), "a", "b", "w")


def test_isolated_nodes_of_a_cugraph_graph_are_kept(rapids):
    frame = pd.DataFrame({"a": [7, 3], "b": [3, 3], "w": [0.5, 1.0]})
    graph = Graph.from_cugraph(cugraph_graph(rapids, frame, weight="w", vertices=[9, 3, 7, 1]))
    assert graph.names.tolist() == [1, 3, 7, 9]
    assert rows(graph.to_frame()) == [{"index": 0, "source": 3, "target": 7, "weight": 0.5}]


def test_unweighted_rapids_graphs_are_weighed_by_shared_neighbours(rapids):
    frame = edge_frame(int)[["a", "b"]]
    expected = rows(Graph.from_frame(frame, "a", "b").to_frame())
    assert rows(Graph.from_cugraph(cugraph_graph(rapids, frame)).to_frame()) == expected
    assert rows(Graph.from_frame(rapids.cudf.from_pandas(frame), "a", "b").to_frame()) == expected


def test_unusable_cugraph_graphs_are_refused(rapids, monkeypatch):
    frame = edge_frame(int)
    paired = frame.assign(c=0, d=0), False, ["a", "c"], ["b", "d"]
    for graph, message in [
        (rapids.cugraph.Graph(), "no nodes"),
        (cugraph_graph(rapids, frame.assign(w=-1.0), weight="w"), "finite and >= 0"),
        (cugraph_graph(rapids, *paired, weight="w"), "several columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            CoreClustering(**OPTIONS).fit(graph)
    monkeypatch.setattr(rapids.cugraph.Graph, "is_multi_gpu", lambda _: True)
    with pytest.raises(ValueError, match="several GPUs"):
        Graph.from_cugraph(graph)
    with pytest.raises(ValueError, match="got DataFrame"):
        Graph.from_cugraph(frame)
