"""Clusters and modules as a tool on AnnData objects, in the manner of `scanpy.tl`."""

from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis.profiles import cluster_profiles
from gpucore.core.estimator import CoreClustering
from gpucore.data.inputs.anndata import anndata_matrix, is_anndata, obs_covariates
from gpucore.data.inputs.arrays import is_on_device
from gpucore.data.inputs.matching import positions
from gpucore.data.inputs.parameters import check_choice, check_flag
from gpucore.data.inputs.tables import Table
from gpucore.data.measures import MEASURES
from gpucore.runtime.dtypes import Ids
from gpucore.values.clustering import Clustering


def cluster_anndata(
    adata: Any,
    model: Any = None,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    covariates: Any = None,
    key_added: str = "core",
    copy: bool = False,
    **parameters: Any,
) -> Any:
    """Cluster the variables of an AnnData object, and annotate it with the result.

    A sparse matrix stays sparse, and a failed call writes nothing.

    Parameters
    ----------
    adata : anndata.AnnData
    model : estimator, Clustering or labels, optional
        An estimator that is not fitted, such as `CoreModules()`, is fitted here. Anything else that
        `Clustering.of` takes is only written to `adata`. The default is a new `CoreClustering`.
    layer : str, optional
        Use this layer in place of `adata.X`.
    use_raw : bool, default=False
        Use the values that `adata.raw` has for the variables of `adata`.
    covariates : str, list of str or table, optional
        Columns of `adata.obs` to remove in the fit, such as the batch.
    key_added : str, default="core"
        The stem of the keys written.
    copy : bool, default=False
        Annotate and return a copy. Otherwise `adata` is annotated, and None is returned.
    **parameters
        Those of the estimator that is fitted.

    Notes
    -----
    With the default key, it sets:

    - `var["core"]`: the cluster, as a category "0", "1", ..., missing if there is none.
    - `var["core_is_representative"]` and so on: the other columns of the model's `variables()`.
    - `obsm["X_core"]`: the eigengenes, a column for each cluster.
    - `uns["core"]`: `params` as used, `clusters`, which is the summary without its lists of
      members, and `preparation` if the fit changed the values.

    A clustering of the observations goes to `obs` in place of `var`, and has no eigengenes.

    Examples
    --------
    >>> import anndata, gpucore
    >>> adata = anndata.AnnData(gpucore.datasets.make_simulation((20, 20)).X)
    >>> cluster_anndata(adata, gpucore.CoreModules())
    >>> adata.var["core"].value_counts().tolist(), adata.obsm["X_core"].shape
    ([20, 20], (100, 2))
    """
    if not is_anndata(adata):
        raise TypeError(f"Expected an AnnData object, got {type(adata).__name__}.")
    check_flag("use_raw", use_raw)
    check_flag("copy", copy)
    if not isinstance(key_added, str) or not key_added or "/" in key_added:
        raise ValueError(f"key_added must be a name without '/', got {key_added!r}.")
    X = anndata_matrix(adata, layer, use_raw)
    model = CoreClustering() if model is None else model
    if hasattr(model, "fit") and not any(name.endswith("_") for name in vars(model)):
        _fit(model.set_params(**parameters), adata, X, obs_covariates(adata, covariates))
    elif given := [*parameters, *["covariates"] * (covariates is not None)]:
        raise ValueError(f"{given[0]} is for a new fit, and this model is fitted already.")
    clustering = Clustering.of(model)
    axis, places = _placed(clustering, adata)
    clustering = replace(clustering, names=getattr(adata, f"{axis}_names")[places], axis="columns")
    record = _record(clustering, adata, {"layer": layer, "use_raw": use_raw})
    if axis == "var":
        is_whole = np.array_equal(places, np.arange(adata.n_vars))
        profiles = cluster_profiles(clustering, clustering.align(X if is_whole else X[:, places]))
    columns = _columns(clustering, places, len(getattr(adata, axis)), key_added)

    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    _forget(adata, key_added)
    if axis == "var":
        adata.obsm[f"X_{key_added}"] = np.ascontiguousarray(profiles)
    adata.uns[key_added] = record | {"columns": list(columns)}
    for name, column in columns.items():
        getattr(adata, axis)[name] = column
    return adata if copy else None


def _fit(model: Any, adata: Any, X: Any, covariates: Any) -> None:
    if isinstance(model, CoreClustering):
        check_choice("similarity", model.similarity, MEASURES)
    # A device matrix goes as it is, so that it chooses its back end.
    table = X if is_on_device(X) else Table(X, adata.var_names, adata.obs_names)
    model.fit(table, **({} if covariates is None else {"covariates": covariates}))


def _placed(clustering: Clustering, adata: Any) -> tuple[str, Ids]:
    """Tell whether variables or observations were clustered, and where each of them stands."""
    axes = {"var": adata.var_names, "obs": adata.obs_names}
    order = ("obs", "var") if clustering.axis == "rows" else ("var", "obs")
    names, count = clustering.names, len(clustering.labels)
    for axis in order:
        if count == len(axes[axis]) and (names is None or names.equals(axes[axis])):
            return axis, np.arange(count, dtype=np.int32)
    if names is None:
        raise ValueError(f"The model has {count:,} labels, but adata has the shape {adata.shape}.")
    axis = max(order, key=lambda axis: names.isin(axes[axis]).sum())
    return axis, positions(names, axes[axis])


def _columns(clustering: Clustering, places: Ids, count: int, key: str) -> dict[str, Any]:
    """Return the columns of `variables()`, with gaps for what the model did not see."""
    table = clustering.variables().iloc[:, 1:].set_axis(places)
    table["cluster"] = pd.Categorical.from_codes(clustering.labels, clustering.clusters.astype(str))
    flags = dict.fromkeys(table.select_dtypes(bool), bool)
    table = table.astype(dict.fromkeys(flags, np.int8)).reindex(np.arange(count))
    table = table.fillna(dict.fromkeys(flags, 0)).astype(flags)
    return {key + f"_{name}" * (name != "cluster"): each.array for name, each in table.items()}


def _record(clustering: Clustering, adata: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Describe the result, without the values that an h5ad file cannot hold."""
    clusters = clustering.summary().drop(columns="members")
    if clustering.representatives is None:
        clusters = clusters.drop(columns="representative", errors="ignore")
    if "top_sample" in clusters and (top := clusters["top_sample"].to_numpy()).dtype.kind == "i":
        clusters["top_sample"] = adata.obs_names[top] if (top < adata.n_obs).all() else top
    used = (clustering.settings | options).items()
    record = {
        "params": {key: value for key, value in used if isinstance(value, str | Number | np.bool_)},
        "clusters": clusters.set_axis(clusters.index.astype(str)),
    }
    return record | ({"preparation": str(clustering.preparation)} if clustering.preparation else {})


def _forget(adata: Any, key: str) -> None:
    """Drop the columns of an earlier call with this key, which another method may not rewrite."""
    if isinstance(earlier := adata.uns.get(key), dict) and "columns" in earlier:
        for table in (adata.var, adata.obs):
            if set(earlier["columns"]) <= set(table.columns):
                table.drop(columns=list(earlier["columns"]), inplace=True)
        adata.obsm.pop(f"X_{key}", None)
