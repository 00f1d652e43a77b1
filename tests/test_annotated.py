import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpucore import CoreModules, cluster_anndata, eigengenes
from gpucore.exceptions import ParameterError
from tests.analysis.cases import fit, planted

OPTIONS = {"min_cluster_size": 5, "min_coherence": 0.85}
X = planted()


def assert_annotated(adata, frame, key="core", **options):
    model = fit(frame, **options)
    assert adata.var[key].cat.codes.tolist() == model.labels_.tolist()
    assert adata.var[key].cat.categories.tolist() == [str(k) for k in range(model.n_clusters_)]
    variables = model.variables()
    for name in ("is_representative", "sign", "reason"):
        assert adata.var[f"{key}_{name}"].tolist() == variables[name].tolist()
    np.testing.assert_array_equal(adata.var[f"{key}_similarity"], variables["similarity"])
    np.testing.assert_allclose(adata.obsm[f"X_{key}"], eigengenes(model, frame))
    clusters = model.summary().drop(columns="members")
    if model.representative is None:
        del clusters["representative"]
    assert adata.uns[key]["clusters"].to_dict("list") == clusters.to_dict("list")
    assert adata.uns[key]["params"]["min_coherence"] == model.min_coherence_


@pytest.mark.parametrize(
    "options",
    [{}, {"min_coherence": "auto"}, {"min_coherence": 1}, {"representative": None, "n_jobs": None}],
)
def test_annotations_survive_a_file(options, tmp_path):
    adata = anndata.AnnData(X.copy())
    assert cluster_anndata(adata, **OPTIONS | options) is None
    assert_annotated(adata, X, **options)
    adata.write_h5ad(tmp_path / "a.h5ad")
    assert_annotated(anndata.read_h5ad(tmp_path / "a.h5ad"), X, **options)


def test_layer_key_and_copy():
    adata = anndata.AnnData(planted(seed=1), layers={"counts": sparse.csr_matrix(X.to_numpy())})
    options = {"layer": "counts", "key_added": "k", "backend": "cpu"}
    result = cluster_anndata(adata, copy=True, **options, **OPTIONS)
    assert_annotated(result, X, "k")
    assert options.items() - result.uns["k"]["params"].items() == {("key_added", "k")}
    assert sparse.issparse(result.layers["counts"])
    assert not [*adata.var, *adata.obsm, *adata.uns]


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
def test_raw_values_of_the_variables_in_a_view():
    adata = anndata.AnnData(X * 0)
    adata.raw = anndata.AnnData(X)
    names = X.columns[:1:-1]
    view = adata[:, names]
    cluster_anndata(view, use_raw=True, **OPTIONS)
    assert_annotated(view, X[names])
    assert not [*adata.var, *adata.obsm, *adata.uns]


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("copy", [False, True])
def test_a_file_opened_in_backed_mode(form, copy, tmp_path):
    adata = anndata.AnnData(X)
    adata.X = form(X.to_numpy())
    adata.write_h5ad(tmp_path / "a.h5ad")
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    result = cluster_anndata(backed, copy=copy, **OPTIONS)
    assert_annotated(result if copy else backed, X)
    backed.file.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": "count"}, r"no layer 'count'; adata has \['counts'\]"),
        ({"layer": "counts", "use_raw": True}, "not both"),
        ({"use_raw": True}, "raw is empty"),
        ({"key_added": "a/b"}, "key_added must be"),
        ({"similarity": "precomputed"}, "similarity must be"),
        ({"layer": "counts"}, "infinite value"),
    ],
)
def test_a_failed_call_writes_nothing(options, message):
    adata = anndata.AnnData(X, layers={"counts": X.assign(g3=np.inf).to_numpy()})
    with pytest.raises(ValueError, match=message):
        cluster_anndata(adata, **options)
    assert not [*adata.var, *adata.obsm, *adata.uns]


def test_needs_an_anndata_object():
    with pytest.raises(ValueError, match="Expected an AnnData object, got DataFrame"):
        cluster_anndata(X)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::anndata.OldFormatWarning")
def test_blood_cells(data_dir, tmp_path):
    adata = anndata.read_h5ad(data_dir / "matrices/10x_pbmc68k_reduced.h5ad")
    options = {"min_cluster_size": 5, "min_coherence": 0.5}
    cluster_anndata(adata, use_raw=True, backend="cpu", **options)
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata = anndata.read_h5ad(tmp_path / "a.h5ad")
    dense = pd.DataFrame(adata.raw.X.toarray(), adata.obs_names, adata.var_names)
    assert_annotated(adata, dense, **options)
    assert adata.var.loc[["HLA-DRA", "HLA-DRB1", "HLA-DPA1"], "core"].value_counts().max() == 3


def two_types():
    """Give each type of cell a module of its own, and add one cell of a third type."""
    rng, kinds = np.random.default_rng(0), np.array(["B", "CD4/CD8"] * 60 + ["stray"])
    values = rng.normal(size=(121, 30))
    for kind, members in (("B", slice(0, 8)), ("CD4/CD8", slice(8, 16))):
        values[kinds == kind, members] += 2 * rng.normal(size=(60, 1))
    obs = pd.DataFrame({"kind": kinds, "donor": rng.choice(list("abcd"), 121)}).rename(index=str)
    return anndata.AnnData(values, obs)


def test_groups_and_cohorts_reach_the_fit_and_families_are_written():
    adata = two_types()[:120].copy()
    adata.X[:, 20:26] += 2 * np.random.default_rng(1).normal(size=(120, 1))
    cluster_anndata(adata, model := CoreModules(), groups="donor", cohorts="kind")
    assert np.flatnonzero(adata.var["core"].notna()).tolist() == list(range(20, 26))
    families = model.families()
    assert adata.var["core_family"].cat.codes.tolist() == families.labels.tolist()
    np.testing.assert_allclose(adata.obsm["X_core_families"], eigengenes(families, adata))
    cluster_anndata(adata)
    assert list(adata.obsm) == ["X_core"]
    with pytest.raises(ParameterError, match="CoreClustering takes no cohorts"):
        cluster_anndata(adata, cohorts="kind")
    with pytest.raises(ParameterError, match="groups names 'Donor'"):
        cluster_anndata(adata, groups="Donor")


def test_a_fit_within_each_cell_type(tmp_path):
    adata = two_types()
    with pytest.warns(UserWarning, match="'stray' is left out"):
        models = cluster_anndata(adata, CoreModules(), within="kind", covariates="donor")
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert list(models) == ["B", "CD4/CD8"]
    for kind, key, first in (("B", "core_B", 0), ("CD4/CD8", "core_CD4|CD8", 8)):
        assert np.flatnonzero(adata.var[key] == "0").tolist() == list(range(first, first + 8))
        is_own = (adata.obs["kind"] == kind).to_numpy()
        alone = CoreModules().fit_transform(adata[is_own], covariates="donor")
        np.testing.assert_allclose(adata.obsm[f"X_{key}"][is_own], alone, atol=1e-8)
        assert np.isnan(adata.obsm[f"X_{key}"][~is_own]).all()
    with pytest.raises(ParameterError, match="min_cluster_size must be"):
        cluster_anndata(adata, within="kind", min_cluster_size=0)
