"""CORE-clustering as a tool on AnnData objects, in the manner of `scanpy.tl`."""

from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis import eigengenes
from gpucore.estimator import CoreClustering
from gpucore.inputs.arrays import library
from gpucore.inputs.parameters import check_choice, check_flag
from gpucore.measures import MEASURES


def cluster_anndata(
    adata: Any,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    key_added: str = "core",
    copy: bool = False,
    **parameters: Any,
) -> Any:
    """Cluster the variables of an AnnData object, and annotate it with the result.

    A sparse matrix stays sparse, and a failed call writes nothing.

    Parameters
    ----------
    adata : anndata.AnnData
    layer : str, optional
        Use this layer in place of `adata.X`.
    use_raw : bool, default=False
        Use the values that `adata.raw` has for the variables of `adata`.
    key_added : str, default="core"
        The stem of the keys written.
    copy : bool, default=False
        Annotate and return a copy. Otherwise `adata` is annotated, and None is returned.
    **parameters
        Those of `CoreClustering`.

    Notes
    -----
    With the default key, it sets:

    - `var["core"]`: the cluster, as a category "0", "1", ..., missing if there is none.
    - `var["core_is_representative"]`, `"core_sign"`, `"core_similarity"` and `"core_reason"`: the
      columns of `CoreClustering.variables`.
    - `obsm["X_core"]`: the eigengenes, a column for each cluster.
    - `uns["core"]`: `params` as used, and `clusters`, the summary without its lists of members.
    """
    if not (hasattr(adata, "var_names") and hasattr(adata, "obsm")):
        raise TypeError(f"Expected an AnnData object, got {type(adata).__name__}.")
    check_flag("use_raw", use_raw)
    check_flag("copy", copy)
    if not isinstance(key_added, str) or not key_added or "/" in key_added:
        raise ValueError(f"key_added must be a name without '/', got {key_added!r}.")
    model = CoreClustering(**parameters)
    check_choice("similarity", model.similarity, MEASURES)
    X = _matrix(adata, layer, use_raw)
    profiles = eigengenes(model.fit(X), X).to_numpy(copy=True)
    record = {"params": _parameters(model, layer, use_raw), "clusters": _clusters(model, adata)}
    variables = model.variables().drop(columns=["variable", "cluster"])

    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    adata.obsm[f"X_{key_added}"] = profiles
    adata.uns[key_added] = record
    adata.var[key_added] = pd.Categorical.from_codes(model.labels_, record["clusters"].index.values)
    for name, column in variables.items():
        adata.var[f"{key_added}_{name}"] = column.array
    return adata if copy else None


def _matrix(adata: Any, layer: str | None, use_raw: bool) -> Any:
    if layer is not None:
        if use_raw:
            raise ValueError("Give either layer or use_raw=True, not both.")
        if layer not in adata.layers:
            raise ValueError(f"There is no layer {layer!r}; adata has {list(adata.layers)}.")
        return _in_memory(adata.layers[layer])
    if not use_raw:
        if adata.X is None:
            raise ValueError(f"adata.X is empty. Give one of the layers {list(adata.layers)}.")
        return _in_memory(adata.X)
    if adata.raw is None:
        raise ValueError("use_raw=True, but adata.raw is empty.")
    X, names = _in_memory(adata.raw.X), adata.raw.var_names
    if names.equals(adata.var_names):
        return X
    if names.has_duplicates or not adata.var_names.isin(names).all():
        raise ValueError("use_raw=True needs adata.raw to name each variable of adata, once.")
    return X[:, names.get_indexer(adata.var_names)]


def _in_memory(X: Any) -> Any:
    """Load a matrix that is on disk or lazy, keeping it sparse if it is."""
    if library(X) == "dask":
        return X.compute()
    if library(X) in ("h5py", "zarr"):
        return X[...]
    return X.to_memory() if hasattr(X, "to_memory") else X


def _parameters(model: CoreClustering, layer: str | None, use_raw: bool) -> dict[str, Any]:
    """List what was used, without the values that an h5ad file cannot hold."""
    used = model.get_params(deep=False) | {
        "min_cluster_size": model.min_cluster_size_,
        "min_coherence": model.min_coherence_,
        "backend": model.backend_,
        "layer": layer,
        "use_raw": use_raw,
    }
    return {key: value for key, value in used.items() if isinstance(value, str | Number | np.bool_)}


def _clusters(model: CoreClustering, adata: Any) -> pd.DataFrame:
    """Return the summary by name, indexed by the categories of `var`."""
    table = model.summary().drop(columns="members")
    table["top_sample"] = adata.obs_names[table["top_sample"].to_numpy(int)]
    if model.representative is None:
        table = table.drop(columns="representative")
    else:
        table["representative"] = adata.var_names[model.representatives_]
    return table.set_axis(table.index.astype(str))
