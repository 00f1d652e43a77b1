import base64
import io
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gpucore
from gpucore.datasets import make_simulation
from gpucore.exceptions import ParameterError
from gpucore.export import write_study
from gpucore.plot.samples import Z_SCORE
from tests.analysis.cases import fit, planted
from tests.export.names import read_tsv

X = planted(gaps=0.02)
TRAITS = pd.DataFrame({"weight": X["g6"], "diet": np.where(X["g0"] > 0, "fat", "lean")}, X.index)
SYMBOLS = {name: name.upper() for name in X.columns[1:]}
SETS = {"=first": [f"G{k}" for k in range(1, 6)], "loose": ["G7", "G20", "G29"]}


def table(path):
    return pd.read_csv(path, sep="\t", float_precision="round_trip")


def pictures(page):
    """Return the pixels of each heatmap of hubs: its strips and its genes, then its ramps."""
    charts = [text for text in page.split("<svg")[1:] if "Hub genes" in text]
    found = [re.findall('base64,([^"]+)"', text) for text in charts]
    return [[np.array(Image.open(io.BytesIO(base64.b64decode(t)))) for t in ts] for ts in found]


def test_the_files_agree_with_the_functions(tmp_path):
    model, other = fit(X), planted(seed=1)
    asked = {"traits": TRAITS, "gene_sets": SETS, "gene_names": SYMBOLS, "other": other}
    paths = write_study(model, X.iloc[:, ::-1], tmp_path, n_hubs=3, **asked)
    assert set(paths) == set(tmp_path.iterdir())
    sets = gpucore.gene_set_enrichment(model, X, SETS, gene_names=SYMBOLS)
    hubs = gpucore.hub_genes(model, X, n_hubs=3)
    for name, expected in {
        "traits": gpucore.trait_associations(model, X, TRAITS),
        "enrichment": sets.replace("=first", "'=first"),
        "preservation": gpucore.module_preservation(model, X, other),
        "hubs": hubs.assign(symbol=hubs["variable"].map(SYMBOLS)),
    }.items():
        pd.testing.assert_frame_equal(table(tmp_path / f"{name}.tsv"), expected, check_dtype=False)
    expected = gpucore.eigengenes(model, X).add_prefix("cluster_").rename_axis("sample")
    found = table(tmp_path / "eigengenes.tsv").set_index("sample")
    pd.testing.assert_frame_equal(found, expected, check_names=False)
    expected = gpucore.gene_significance(model, X, TRAITS).reset_index()
    found = table(tmp_path / "gene_traits.tsv").drop(columns="symbol")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert read_tsv(tmp_path / "variables.tsv")["symbol"].tolist() == ["", *SYMBOLS.values()]
    pd.testing.assert_frame_equal(gpucore.load(tmp_path / "result.npz").summary(), model.summary())

    network = nx.read_graphml(tmp_path / "hubs.graphml")
    names = dict(network.nodes(data="name"))
    assert set(names.values()) == {*hubs["variable"], *model.summary()["representative"]}
    assert all(n["label"] == SYMBOLS.get(n["name"], "g0") for n in network.nodes.values())
    between = [(u, v) for u, v, flag in network.edges(data="is_between_modules") if flag]
    assert {names[end] for ends in between for end in ends} == {*hubs.query("rank == 1").variable}
    assert nx.is_connected(network)
    assert nx.number_connected_components(nx.restricted_view(network, [], between)) == 3
    for u, v, edge in network.edges(data=True):
        r = X[names[u]].corr(X[names[v]])
        assert (edge["weight"], edge["correlation"]) == pytest.approx((abs(r), r))


def test_a_heatmap_holds_the_z_scores_in_the_order_of_its_trait(tmp_path):
    labels = np.where(np.arange(30) < 6, 0, -1)
    write_study(labels, X, tmp_path, traits=TRAITS, plot_by="weight")
    page, hubs = (tmp_path / "report.html").read_text("utf-8"), gpucore.hub_genes(labels, X)
    order = TRAITS["weight"].sort_values(kind="stable").index
    scores = ((X - X.mean()) / X.std(ddof=0)).loc[order, hubs["variable"]]
    expected = Z_SCORE.codes(scores.to_numpy() * np.sign(hubs["membership"].to_numpy()))
    drawn = pictures(page)[0][2]
    known = TRAITS["weight"].count()
    np.testing.assert_array_equal(drawn.T[:known], expected[:known] + 1)
    assert re.findall(">Eigengene by (.*?)<", page) == ["weight", "diet"]


def test_many_cells_and_modules_stay_within_bounds(tmp_path, monkeypatch):
    for name, limit in {"MAX_FAMILIES": 2, "_N_LARGEST": 1, "MAX_DRAWN": 3}.items():
        monkeypatch.setattr(f"gpucore.export.sections.{name}", limit)
    rng, labels, donor = np.random.default_rng(0), np.arange(18) // 3, np.arange(5_000) % 70
    cells = rng.normal(size=(5_000, 6))[:, labels] + rng.normal(size=(5_000, 18))
    traits = {
        "kind": (cells[:, 15].argsort().argsort() // 75).astype(str).astype(object) + "th",
        "ill": donor % 2,
    }
    write_study(labels, cells, tmp_path, traits=traits, groups=donor, plot_by="kind")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert {images[2].shape for images in pictures(page)} == {(3, 300)}
    assert len(pictures(page)) <= 4
    assert re.findall(r'id="cluster-(\d)', page)[0] == "5"
    for words in ("other 4 clusters", "14 most extreme of 67", "38 others", "each donor", "1,500"):
        assert words in page
    assert len(page) < 500_000


@pytest.mark.parametrize("labels", [[-1] * 30, ["a"] * 29 + ["<b>"]])
def test_odd_clusterings_and_constant_traits(tmp_path, labels):
    traits = TRAITS.assign(same=1.0, empty=np.nan)
    write_study(labels, X, tmp_path, traits=traits, gene_sets={"a": ["g1"]}, plot_by="empty")
    assert len(table(tmp_path / "traits.tsv")) == 4 * len(set(labels) - {-1})
    assert "<b><" not in (tmp_path / "report.html").read_text("utf-8")


def test_traits_and_cohorts_may_name_columns_of_obs(tmp_path):
    anndata = pytest.importorskip("anndata")
    X, labels, _ = make_simulation((20, 20))
    known = {"sex": ["F", "M"] * 50, "site": ["a"] * 50 + ["b"] * 50}
    adata = anndata.AnnData(X, pd.DataFrame(known, list(map(str, range(100)))))
    write_study(labels, adata, tmp_path, traits="sex", cohorts="site")
    assert set(pd.read_table(tmp_path / "traits.tsv")["trait"]) == {"sex=M"}
    assert set(pd.read_table(tmp_path / "cohort_preservation.tsv")["cohort"]) == {"b"}
    with pytest.raises(ParameterError, match="cohorts must be one column, not 2"):
        write_study(labels, adata, tmp_path, cohorts=["site", "sex"])
