import json
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree

from gpucore import CoreClustering, CoreModules, maximum_spanning_forest
from gpucore.datasets import make_counts, make_modules
from gpucore.export import write_results
from tests.export.names import CONTROLS, FORMULAS, NAMES, named_pairs, read_tsv, snapshot


@pytest.fixture
def no_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)


@pytest.mark.parametrize("method", ["standard", "hybrid"])
@pytest.mark.usefixtures("no_matplotlib")
def test_the_files_agree_with_the_model(tmp_path, monkeypatch, method):
    nx = pytest.importorskip("networkx")
    monkeypatch.setattr("gpucore.export.graphml.BLOCK", 7)
    X = make_modules(40, 120).X
    model = CoreClustering(min_cluster_size=8, min_coherence=0.6, method=method).fit(X)
    assert set(write_results(model, X, tmp_path)) == set(tmp_path.iterdir())

    variables = pd.read_csv(tmp_path / "variables.tsv", sep="\t")
    assert list(variables)[:2] == ["variable", "cluster"]
    assert variables["cluster"].tolist() == model.labels_.tolist()
    clusters = pd.read_csv(tmp_path / "clusters.tsv", sep="\t", float_precision="round_trip")
    assert clusters["coherence"].tolist() == model.coherence_.tolist() != []
    assert clusters["representative"].tolist() == model.representatives_.tolist()
    sets = [line.split("\t") for line in (tmp_path / "clusters.gmt").read_text().splitlines()]
    assert [cells[0] for cells in sets] == [f"cluster_{k}" for k in range(model.n_clusters_)]
    for cluster, cells in enumerate(sets):
        assert list(map(int, cells[2:])) == np.flatnonzero(model.labels_ == cluster).tolist()

    tree = nx.read_graphml(tmp_path / "tree.graphml")
    assert nx.is_tree(tree)
    assert [cluster for _, cluster in tree.nodes(data="cluster")] == model.labels_.tolist()
    marked = [int(data["name"]) for data in tree.nodes.values() if data["is_representative"]]
    assert marked == sorted(model.representatives_)
    expected = -minimum_spanning_tree(-np.abs(np.corrcoef(X.T))).toarray()
    np.testing.assert_allclose(nx.to_numpy_array(tree), expected + expected.T, atol=1e-12)
    used = json.loads((tmp_path / "gpucore.json").read_text())["parameters"]
    assert (used["method"], used["backend"], used["min_coherence"]) == (method, "cpu", 0.6)


@pytest.mark.usefixtures("no_matplotlib")
def test_names_stay_text_and_ordinary_ones_stay_the_same(tmp_path):
    nx = pytest.importorskip("networkx")
    X = named_pairs()
    write_results(CoreClustering(min_cluster_size=2, min_coherence=0.9).fit(X), X, tmp_path)
    in_tables = [(FORMULAS | CONTROLS).get(name, name) for name in NAMES]
    assert read_tsv(tmp_path / "variables.tsv")["variable"].tolist()[::2] == in_tables
    clusters = read_tsv(tmp_path / "clusters.tsv")
    assert sorted(clusters["representative"]) == sorted(in_tables)
    assert not clusters["top_sample"].str.match(r"[=+@]").any()
    lines = (tmp_path / "clusters.gmt").read_text("utf-8").splitlines()
    assert sorted(line.split("\t")[2] for line in lines) == sorted(in_tables)
    assert {line.count("\t") for line in lines} == {3}
    names = [name for _, name in nx.read_graphml(tmp_path / "tree.graphml").nodes(data="name")]
    assert names[::2] == [CONTROLS.get(name, name) for name in NAMES]


@pytest.mark.usefixtures("no_matplotlib")
def test_an_opening_quote_does_not_swallow_gmt_cells(tmp_path):
    X = named_pairs(['"open'])
    write_results(CoreClustering(min_cluster_size=2, min_coherence=0.9).fit(X), X, tmp_path)
    cells = pd.read_csv(tmp_path / "clusters.gmt", sep="\t", header=None).iloc[0]
    assert cells.tolist()[2:] == ["'\"open", "copy0"]
    assert read_tsv(tmp_path / "variables.tsv")["variable"][0] == '"open'


@pytest.mark.usefixtures("no_matplotlib")
def test_a_long_report_says_what_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr("gpucore.export.report.MAX_CLUSTERS", 3)
    monkeypatch.setattr("gpucore.export.report.MAX_NAMES", 3)
    X = named_pairs(list("abcde"))
    write_results(CoreClustering(min_cluster_size=2, min_coherence=0.9).fit(X), X, tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("<details") == 3
    assert "copy" not in page
    for words in ("clusters after the first 3", "after its first 1", "need matplotlib"):
        assert words in page


@pytest.mark.parametrize("method", ["standard", "hybrid"])
@pytest.mark.usefixtures("no_matplotlib")
def test_other_data_is_refused(tmp_path, method):
    X = named_pairs(list("abc"))
    model = CoreClustering(min_cluster_size=2, min_coherence=0.9, method=method).fit(X)
    with pytest.raises(ValueError, match="lacks 2 of the model"):
        write_results(model, X.iloc[:, :4], tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_model_of_a_cudf_frame_gives_the_same_files(tmp_path, rapids):
    X, model = named_pairs(list("ab")), CoreClustering(min_coherence=0.9, backend="cpu")
    for name, data in (("pandas", X), ("cudf", rapids.cudf.from_pandas(X))):
        write_results(model.fit(data), data, tmp_path / name)
    assert not isinstance(model.summary(), pd.DataFrame)
    assert snapshot(tmp_path / "cudf") == snapshot(tmp_path / "pandas")


@pytest.mark.usefixtures("no_matplotlib")
def test_the_tree_of_a_prepared_fit_is_whole(tmp_path):
    nx = pytest.importorskip("networkx")
    counts = make_counts(60, 200, n_programmes=2)
    options = {"normalize": "counts", "signed": True}
    model = CoreModules(**options).fit(counts.X, covariates={"batch": counts.batch})
    write_results(model, counts.X, tmp_path)
    weights = [w for _, _, w in nx.read_graphml(tmp_path / "tree.graphml").edges(data="weight")]
    expected = maximum_spanning_forest(counts.X, covariates={"batch": counts.batch}, **options)
    assert model.forest_.n_edges < expected.n_edges
    assert sorted(weights) == sorted(expected.weight)
