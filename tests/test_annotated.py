import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpucore import cluster_anndata, eigengenes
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


def test_layer_key_and_copy(backend):
    adata = anndata.AnnData(planted(seed=1), layers={"counts": sparse.csr_matrix(X.to_numpy())})
    options = {"layer": "counts", "key_added": "k", "backend": backend}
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
    with pytest.raises(TypeError, match="Expected an AnnData object, got DataFrame"):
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
