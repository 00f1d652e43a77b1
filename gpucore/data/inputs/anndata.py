"""Read an AnnData object: cells by genes, with names, and the annotations of the cells."""

from typing import Any

from gpucore.data.inputs.arrays import library
from gpucore.exceptions import ParameterError
from gpucore.runtime.messages import Parameter


def is_anndata(X: Any) -> bool:
    return hasattr(type(X), "var_names") and hasattr(type(X), "obs_names")


def anndata_matrix(adata: Any, layer: str | None = None, use_raw: bool = False) -> Any:
    """Return `adata.X`, a layer, or the raw values of the same variables, in memory."""
    return in_memory(stored_matrix(adata, layer, use_raw))


def stored_matrix(adata: Any, layer: str | None = None, use_raw: bool = False) -> Any:
    """Return the same matrix, which may still lie in a file."""
    if layer is not None:
        if use_raw:
            raise ParameterError("Give either layer or use_raw=True, not both.")
        if layer not in adata.layers:
            raise ParameterError(f"There is no layer {layer!r}; adata has {list(adata.layers)}.")
        return adata.layers[layer]
    if not use_raw:
        if adata.X is None:
            raise ParameterError(f"adata.X is empty. Give one of the layers {list(adata.layers)}.")
        return adata.X
    if adata.raw is None:
        raise ParameterError("use_raw=True, but adata.raw is empty.")
    X, names = adata.raw.X, adata.raw.var_names
    if names.equals(adata.var_names):
        return X
    if names.has_duplicates or not adata.var_names.isin(names).all():
        raise ParameterError("use_raw=True needs adata.raw to name each variable of adata, once.")
    return in_memory(X)[:, names.get_indexer(adata.var_names)]


def obs_covariates(X: Any, covariates: Any, parameter: str = "covariates") -> Any:
    """Look names up in the `obs` of an AnnData object. Anything else is returned as it is."""
    names = [covariates] if isinstance(covariates, str) else covariates
    if not (is_anndata(X) and isinstance(names, list | tuple)):
        return covariates
    absent = [name for name in names if not (isinstance(name, str) and name in X.obs)]
    if absent and len(names) != X.n_obs:
        raise ParameterError(
            Parameter(parameter), f" names {absent[0]!r}, but obs has {list(X.obs.columns)}."
        )
    return covariates if absent else X.obs[list(names)]


def in_memory(X: Any) -> Any:
    """Load a matrix that is on disk or lazy, keeping it sparse if it is."""
    if library(X) == "dask":
        return X.compute()
    if library(X) in ("h5py", "zarr"):
        return X[...]
    return X.to_memory() if hasattr(X, "to_memory") else X
