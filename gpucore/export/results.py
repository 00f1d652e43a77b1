"""Gather what a fitted model has to say, and write it all."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from warnings import catch_warnings, simplefilter

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpucore import __version__
from gpucore.estimator import CoreClustering
from gpucore.exceptions import ExcludedVariablesWarning, FallbackWarning
from gpucore.export.figures import core_pictures, item_pictures
from gpucore.export.folder import MANIFEST, check_folder, replacing
from gpucore.export.graphml import write_graphml
from gpucore.export.report import write_report
from gpucore.export.tables import write_gmt, write_table
from gpucore.functions import maximum_spanning_forest
from gpucore.inputs.arrays import to_host
from gpucore.inputs.tables import as_table
from gpucore.io.files import PathLike
from gpucore.types import SpanningForest

_METHODS = {"CoreClustering": "CORE-clustering", "MultiscaleClustering": "Multiscale modularity"}
_FOREST_PARAMETERS = ("similarity", "signed", "min_overlap", "backend", "n_jobs", "client")
_FITTED = ("min_cluster_size", "min_coherence", "backend", "scale", "modularity")


def write_results(
    model: Any,
    X: Any,
    folder: PathLike,
    *,
    source: PathLike | None = None,
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> list[Path]:
    """Write the files of the command line for a model fitted on X, and return their paths.

    `model` is a CoreClustering, MultiscaleClustering, Multidendrogram or CAST. Earlier results in
    `folder` are replaced together or not at all, and any other file in the way is a
    FileExistsError. `source`, the file that X came from, titles the report, and `notes` and
    `warnings` are sentences for its top.
    """
    check_is_fitted(model)
    folder, file = Path(folder).expanduser(), None if source is None else Path(source).expanduser()
    names = result_files(model)
    check_folder(folder, names, file)
    is_core = isinstance(model, CoreClustering)
    members, clusters = _core_tables(model) if is_core else _item_tables(model)
    unit, kind, parameters = members.columns[0], type(model).__name__, _parameters(model)
    title = "Clusters" if file is None else file.absolute().name
    record = {"gpucore": __version__, "model": kind, "parameters": parameters}

    with replacing(folder, {**record, "input": file and title}, file) as new:
        write_table(members, new / f"{unit}s.tsv")
        write_table(clusters.drop(columns="members").reset_index(), new / "clusters.tsv")
        write_gmt(map(_gene_set, clusters.itertuples()), new / "clusters.gmt")
        if is_core:
            forest = _whole_forest(model, X)
            write_graphml(forest, members, new / "tree.graphml")
        elif "profile.tsv" in names:
            write_table(model.profile_, new / "profile.tsv")
        write_report(
            new / "report.html",
            clusters=clusters,
            pictures=core_pictures(model, X, forest) if is_core else item_pictures(model),
            parameters=parameters,
            files=[name for name in names if name != "report.html"],
            title=title,
            method=_METHODS.get(kind, kind),
            headline=headline(model),
            unit=unit,
            notes=notes,
            warnings=warnings,
        )
    return [folder / name for name in (*names, MANIFEST)]


def result_files(model: Any) -> list[str]:
    """Name the files that a model, fitted or not, gives."""
    if isinstance(model, CoreClustering):
        return ["variables.tsv", "clusters.tsv", "clusters.gmt", "tree.graphml", "report.html"]
    profile = ["profile.tsv"] * hasattr(model, "labels_at")
    return ["items.tsv", "clusters.tsv", "clusters.gmt", *profile, "report.html"]


def headline(model: Any) -> str:
    """Sum a fit up in a sentence."""
    count, labels = model.n_clusters_, model.labels_
    found = f"{count:,} cluster{'s' * (count != 1)}"
    if isinstance(model, CoreClustering):
        return (
            f"{(labels >= 0).sum():,} of {len(labels):,} variables in {found}, at "
            f"τ = {model.min_cluster_size_:,} and ξ = {model.min_coherence_:.6g}."
        )
    scale = f", at scale {model.scale_:.6g}" if hasattr(model, "scale_") else ""
    return f"{len(labels):,} items in {found}{scale}."


def _parameters(model: Any) -> dict[str, Any]:
    """Return the model's parameters, with the values it used in place of the automatic ones."""
    used = {name: getattr(model, f"{name}_") for name in _FITTED if hasattr(model, f"{name}_")}
    given = {name: value for name, value in model.get_params().items() if value is not None}
    return {
        name: value for name, value in (given | used).items() if name not in ("client", "n_jobs")
    }


def _core_tables(model: CoreClustering) -> tuple[pd.DataFrame, pd.DataFrame]:
    return to_host(model.variables()), to_host(model.summary())


def _item_tables(model: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    names = np.arange(len(model.labels_)) if model.names_ is None else model.names_.to_numpy()
    items = pd.DataFrame({"item": names, "cluster": model.labels_})
    return items, items.groupby("cluster")["item"].agg(size="size", members=list)


def _gene_set(cluster: Any) -> tuple[str, str, list[Any]]:
    name = getattr(cluster, "representative", None)
    description = "na" if pd.isna(name) else f"representative {name}"
    return f"cluster_{cluster.Index}", description, cluster.members


def _whole_forest(model: CoreClustering, X: Any) -> SpanningForest:
    """Return the model's forest if it is whole, and otherwise build the whole one."""
    forest = model.forest_
    if forest is None or (model.method != "standard" and forest.n_edges < forest.n_nodes - 1):
        with catch_warnings():
            for category in (ExcludedVariablesWarning, FallbackWarning):  # the fit gave these
                simplefilter("ignore", category)
            options = {name: getattr(model, name) for name in _FOREST_PARAMETERS}
            forest = maximum_spanning_forest(X, **options)
        count = forest.n_nodes
    else:
        count = as_table(X).values.shape[1]
    if count != len(model.labels_):
        raise ValueError(f"X has {count:,} variables, but the model has {len(model.labels_):,}.")
    return forest
