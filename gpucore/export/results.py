"""Gather what a fitted model has to say, and write it all."""

from collections.abc import Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any
from warnings import catch_warnings, simplefilter

import pandas as pd

from gpucore.exceptions import ExcludedVariablesWarning, FallbackWarning
from gpucore.export.figures import core_pictures, item_pictures
from gpucore.export.folder import MANIFEST, check_folder, replacing
from gpucore.export.graphml import write_graphml
from gpucore.export.report import write_report
from gpucore.export.tables import write_gmt, write_table
from gpucore.functions import maximum_spanning_forest
from gpucore.result import Clustering
from gpucore.types import SpanningForest
from gpucore.version import __version__

_METHODS = {"CoreClustering": "CORE-clustering", "MultiscaleClustering": "Multiscale modularity"}
_HEADLINE = {"min_cluster_size": "τ = {:,}", "min_coherence": "ξ = {:.6g}", "scale": "scale {:.6g}"}
_UNLISTED = ("whole_forest", "bounds")


def write_results(
    model: Any,
    X: Any,
    folder: str | PathLike[str],
    *,
    source: str | PathLike[str] | None = None,
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> list[Path]:
    """Write the files of the command line for a model fitted on X, and return their paths.

    `model` is anything that `Clustering.of` takes. Earlier results in
    `folder` are replaced together or not at all, and any other file in the way is a
    FileExistsError. `source`, the file that X came from, titles the report, and `notes` and
    `warnings` are sentences for its top.
    """
    clustering = Clustering.of(model)
    folder, file = Path(folder).expanduser(), None if source is None else Path(source).expanduser()
    names = result_files(clustering.unit, clustering.profile is not None)
    check_folder(folder, names, file)
    clusters, parameters = clustering.summary(), _parameters(clustering)
    title = "Clusters" if file is None else file.absolute().name
    record = {"gpucore": __version__, "model": clustering.method, "parameters": parameters}

    with replacing(folder, {**record, "input": file and title}, file) as new:
        write_table(clustering.variables(), new / names[0])
        write_table(clusters.drop(columns="members").reset_index(), new / "clusters.tsv")
        write_gmt(map(_gene_set, clusters.itertuples()), new / "clusters.gmt")
        pictures = item_pictures(clustering)
        if "tree.graphml" in names:
            forest = _whole_forest(clustering, X)
            write_graphml(forest, clustering, new / "tree.graphml")
            pictures = core_pictures(clustering, X, forest)
        if clustering.profile is not None:
            write_table(clustering.profile, new / "profile.tsv")
        write_report(
            new / "report.html",
            clusters=clusters,
            pictures=pictures,
            parameters=parameters,
            files=names[:-1],
            title=title,
            method=_METHODS.get(clustering.method, clustering.method),
            headline=headline(clustering),
            unit=clustering.unit,
            notes=notes,
            warnings=warnings,
        )
    return [folder / name for name in (*names, MANIFEST)]


def result_files(unit: str, has_profile: bool) -> list[str]:
    """Name the files for a clustering of variables or of items."""
    own = ["tree.graphml"] * (unit == "variable") + ["profile.tsv"] * has_profile
    return [f"{unit}s.tsv", "clusters.tsv", "clusters.gmt", *own, "report.html"]


def headline(model: Any) -> str:
    """Sum a fit up in a sentence."""
    clustering = Clustering.of(model)
    count, labels, settings = clustering.n_clusters, clustering.labels, clustering.settings
    share = f"{(labels >= 0).sum():,} of " * (clustering.unit == "variable")
    used = [
        text.format(settings[name])
        for name, text in _HEADLINE.items()
        if isinstance(settings.get(name), Real)
    ]
    found = f"{share}{len(labels):,} {clustering.unit}s in {count:,} cluster{'s' * (count != 1)}"
    return f"{found}, at {' and '.join(used)}." if used else f"{found}."


def _parameters(clustering: Clustering) -> dict[str, Any]:
    """Return the settings that bear on the clusters."""
    settings = clustering.settings.items()
    return {name: value for name, value in settings if value is not None and name not in _UNLISTED}


def _gene_set(cluster: Any) -> tuple[str, str, list[Any]]:
    name = getattr(cluster, "representative", None)
    description = "na" if pd.isna(name) else f"representative {name}"
    return f"cluster_{cluster.Index}", description, cluster.members


def _whole_forest(clustering: Clustering, X: Any) -> SpanningForest:
    """Return the fit's forest if it is whole, and otherwise build the whole one from X."""
    forest, settings, measure = clustering.forest, clustering.settings, clustering.measure
    if clustering.axis is not None:
        X = clustering.align(X).values
    is_kept_whole = settings.get("whole_forest") or settings.get("method") == "standard"
    # Prepared data may be too large to make dense, so its tree is the one that the fit kept.
    if forest and (is_kept_whole or clustering.preparation or forest.n_edges == forest.n_nodes - 1):
        return forest
    given = {} if clustering.refit is None else clustering.refit.get_params(deep=False)
    with catch_warnings():
        for category in (ExcludedVariablesWarning, FallbackWarning):  # the fit gave these
            simplefilter("ignore", category)
        forest = maximum_spanning_forest(
            X,
            similarity="precomputed" if clustering.axis is None else measure.name,
            signed=measure.signed,
            min_overlap=clustering.min_overlap,
            **{name: given[name] for name in ("backend", "n_jobs", "client") if name in given},
        )
    return SpanningForest(*clustering.align_edges(forest), forest.n_nodes, clustering.names)
