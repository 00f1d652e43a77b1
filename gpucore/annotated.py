"""Clusters and modules as a tool on AnnData objects, in the manner of `scanpy.tl`."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from gpucore.analysis.design import subsets
from gpucore.analysis.profiles import cluster_profiles
from gpucore.core.estimator import CoreClustering
from gpucore.data.inputs.anndata import anndata_matrix, is_anndata, obs_covariates
from gpucore.data.inputs.annotations import matched_rows
from gpucore.data.inputs.arrays import is_on_device
from gpucore.data.inputs.matching import positions
from gpucore.data.inputs.parameters import check_choice, check_flag
from gpucore.data.inputs.tables import Table
from gpucore.data.measures import MEASURES
from gpucore.exceptions import ParameterError, warn
from gpucore.runtime.dtypes import Floats, Ids, Integers
from gpucore.runtime.messages import Message, Parameter
from gpucore.values.clustering import Clustering


class _Annotations(NamedTuple):
    axis: str  # "var" or "obs"
    columns: dict[str, Any]
    scores: dict[str, Floats]  # for `obsm`
    record: dict[str, Any]  # for `uns`


def cluster_anndata(
    adata: Any,
    model: Any = None,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    covariates: Any = None,
    groups: Any = None,
    cohorts: Any = None,
    within: Any = None,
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
    covariates, groups, cohorts : str, list of str or table, optional
        Columns of `adata.obs`, or values, for the fit: what to remove, such as the batch; each
        cell's donor; and its cohort. See `CoreModules.fit`.
    within : str or Series, optional
        The type of each cell. A copy of the model is fitted to each type, and written under a key
        such as "core_B cells". Cells of other types have NaN as its scores.
    key_added : str, default="core"
        The stem of the keys written.
    copy : bool, default=False
        Annotate and return a copy. Otherwise `adata` is annotated, and the result is None, or with
        `within` a dictionary of the fitted models.
    **parameters
        Those of the estimator that is fitted.

    Notes
    -----
    With the default key, it sets:

    - `var["core"]`: the cluster, as a category "0", "1", ..., missing if there is none.
    - `var["core_is_representative"]` and so on: the other columns of the model's `variables()`.
    - `obsm["X_core"]`: the eigengenes, a column for each cluster.
    - `var["core_family"]` and `obsm["X_core_families"]`: the same for the families of modules.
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
        raise ParameterError(f"Expected an AnnData object, got {type(adata).__name__}.")
    check_flag("use_raw", use_raw)
    check_flag("copy", copy)
    if not isinstance(key_added, str) or not key_added or "/" in key_added:
        raise ParameterError(
            Parameter("key_added"), f" must be a name without '/', got {key_added!r}."
        )
    table = Table(anndata_matrix(adata, layer, use_raw), adata.var_names, adata.obs_names)
    given = {"covariates": covariates, "groups": groups, "cohorts": cohorts, "within": within}
    known = {name: _rows(adata, value, name) for name, value in given.items() if value is not None}
    model = CoreClustering() if model is None else model
    if hasattr(model, "fit") and not any(name.endswith("_") for name in vars(model)):
        model.set_params(**parameters)
        if within is None:
            _fit(model, table, known)
    elif for_fit := [*parameters, *known]:
        raise ParameterError(
            Parameter(for_fit[0]), " is for a new fit, and this model is fitted already."
        )

    options, models = {"layer": layer, "use_raw": use_raw}, None
    if within is None:
        results = {key_added: _annotations(model, adata, table, key_added, options)}
    else:
        results, models = {}, {}
        for level, rows, own, own_model in _fit_each(model, table, known):
            key = f"{key_added}_{level}".replace("/", "|")  # h5ad files take "/" for a folder
            results[key] = _annotations(own_model, adata, own, key, options, rows)
            models[level] = own_model

    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    for key, result in results.items():
        _forget(adata, key)
        adata.obsm.update(result.scores)
        adata.uns[key] = result.record | {"columns": list(result.columns)}
        for name, column in result.columns.items():
            getattr(adata, result.axis)[name] = column
    return adata if copy else models


def _rows(adata: Any, given: Any, name: str) -> pd.DataFrame:
    """Read an argument that names columns of `obs`, or has a row for each observation."""
    return matched_rows(obs_covariates(adata, given, name), adata.obs_names, adata.n_obs, name)


def _fit(model: Any, table: Table, known: dict[str, pd.DataFrame]) -> Any:
    if isinstance(model, CoreClustering):
        check_choice("similarity", model.similarity, MEASURES)
    for name in known:
        if not has_fit_parameter(model, name):
            raise ParameterError(
                f"{type(model).__name__} takes no ", Parameter(name), ". CoreModules does."
            )
    # A device matrix goes as it is, so that it chooses its back end.
    return model.fit(table.values if is_on_device(table.values) else table, **known)


def _fit_each(
    model: Any, table: Table, known: dict[str, pd.DataFrame]
) -> Iterator[tuple[Any, Integers, Table, Any]]:
    """Fit a copy of the model to each level of `within`. One that has too few cells is skipped."""
    kinds, failures = subsets(known["within"]), {}
    for level in kinds.cat.categories:
        rows = np.flatnonzero(kinds == level)
        own = Table(table.values[rows], table.variables, kinds.index[rows])
        arguments = {name: frame.iloc[rows] for name, frame in known.items() if name != "within"}
        try:
            fitted = _fit(clone(model), own, arguments)
        except ValueError as error:
            failures[level] = error
            continue
        yield level, rows, own, fitted
    if len(failures) == len(kinds.cat.categories):
        raise next(iter(failures.values()))
    for level, failure in failures.items():
        warn(Message(f"{level!r} is left out. ", failure))


def _annotations(
    model: Any, adata: Any, table: Table, key: str, options: dict[str, Any], rows: Any = slice(None)
) -> _Annotations:
    """Work out all that is to be written. `table` holds these rows, and the others get no score."""
    clustering = Clustering.of(model)
    axis, places = _placed(clustering, adata)
    clustering = replace(clustering, names=getattr(adata, f"{axis}_names")[places], axis="columns")
    scores = {}
    if axis == "var":
        if not np.array_equal(places, np.arange(adata.n_vars)):
            table = Table(table.values[:, places], clustering.names, table.samples)
        data, scored = clustering.align(table), {f"X_{key}": clustering}
        if clustering.module_tree is not None:
            scored[f"X_{key}_families"] = clustering.families()
        for name, each in scored.items():
            scores[name] = np.full((adata.n_obs, each.n_clusters), np.nan)
            scores[name][rows] = cluster_profiles(each, data)
    elif not isinstance(rows, slice):
        raise ParameterError(Parameter("within"), " needs a method that clusters the variables.")
    columns = _columns(clustering, places, len(getattr(adata, axis)), key)
    return _Annotations(axis, columns, scores, _record(clustering, table.samples, options))


def _placed(clustering: Clustering, adata: Any) -> tuple[str, Ids]:
    """Tell whether variables or observations were clustered, and where each of them stands."""
    axes = {"var": adata.var_names, "obs": adata.obs_names}
    order = ("obs", "var") if clustering.axis == "rows" else ("var", "obs")
    names, count = clustering.names, len(clustering.labels)
    for axis in order:
        if count == len(axes[axis]) and (names is None or names.equals(axes[axis])):
            return axis, np.arange(count, dtype=np.int32)
    if names is None:
        raise ParameterError(
            f"The model has {count:,} labels, but adata has the shape {adata.shape}."
        )
    axis = max(order, key=lambda axis: names.isin(axes[axis]).sum())
    return axis, positions(names, axes[axis])


def _columns(clustering: Clustering, places: Ids, count: int, key: str) -> dict[str, Any]:
    """Return the columns of `variables()`, with gaps for what the model did not see."""
    table = clustering.variables().iloc[:, 1:].set_axis(places)
    table["cluster"] = pd.Categorical.from_codes(clustering.labels, clustering.clusters.astype(str))
    if "family" in table:
        numbers = np.arange(table["family"].max() + 1).astype(str)
        table["family"] = pd.Categorical.from_codes(table["family"], numbers)
    flags = dict.fromkeys(table.select_dtypes(bool), bool)
    table = table.astype(dict.fromkeys(flags, np.int8)).reindex(np.arange(count))
    table = table.fillna(dict.fromkeys(flags, 0)).astype(flags)
    table = table.add_prefix(f"{key}_").rename(columns={f"{key}_cluster": key})
    return {name: column.array for name, column in table.items()}


def _record(clustering: Clustering, samples: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Describe the result, without the values that an h5ad file cannot hold."""
    clusters = clustering.summary().drop(columns="members")
    if clustering.representatives is None:
        clusters = clusters.drop(columns="representative", errors="ignore")
    if "top_sample" in clusters and (top := clusters["top_sample"].to_numpy()).dtype.kind == "i":
        clusters["top_sample"] = samples[top] if (top < len(samples)).all() else top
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
        for name in (f"X_{key}", f"X_{key}_families"):
            adata.obsm.pop(name, None)
