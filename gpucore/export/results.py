"""Gather what a fitted model has to say, and write it all."""

from collections.abc import Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any
from warnings import catch_warnings, simplefilter

import pandas as pd

from gpucore.analysis.naming import named_clustering
from gpucore.analysis.samples import batch_columns
from gpucore.analysis.study import Study, answer, ask
from gpucore.analysis.traits import fitted_design, from_obs
from gpucore.core.functions import maximum_spanning_forest
from gpucore.data.inputs.annotations import as_category, matched_rows, one_column
from gpucore.data.inputs.parameters import check_integer
from gpucore.exceptions import ExcludedVariablesWarning, FallbackWarning
from gpucore.export.figures import core_pictures, item_pictures
from gpucore.export.folder import MANIFEST, check_folder, replacing
from gpucore.export.graphml import node_table, write_graphml
from gpucore.export.report import cluster_sections, write_page
from gpucore.export.sections import study_sections
from gpucore.export.study import study_files, write_answers
from gpucore.export.tables import with_symbols, write_clusters, write_table
from gpucore.plot.names import counted
from gpucore.values.clustering import Clustering
from gpucore.values.graphs import SpanningForest
from gpucore.version import __version__

_METHODS = {
    "CoreClustering": "CORE-clustering",
    "CoreModules": "Co-expression modules",
    "MultiscaleClustering": "Multiscale modularity",
}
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

    `model` is anything that `Clustering.of` takes. Earlier results in `folder` are replaced
    together or not at all, and any other file in the way is a FileExistsError. `source`, the file
    that X came from, titles the report, and `notes` and `warnings` are sentences for its top.
    """
    return write_files(model, X, folder, None, [] if source is None else [source], notes, warnings)


def write_study(
    model: Any,
    X: Any,
    folder: str | PathLike[str],
    *,
    traits: Any = None,
    covariates: Any = None,
    groups: Any = None,
    cohorts: Any = None,
    gene_sets: Any = None,
    gene_names: Any = None,
    other: Any = None,
    n_hubs: int = 10,
    plot_by: Any = None,
    source: str | PathLike[str] | None = None,
    notes: Sequence[str] = (),
) -> list[Path]:
    """Write the files and the report of `gpucore modules`, and return their paths.

    Parameters
    ----------
    model, X, folder, source, notes
        As in `write_results`.
    traits, covariates, groups
        As in `trait_associations`.
    cohorts : Series or array, optional
        The cohort of each sample, as in the fit. Each is compared with the largest.
    gene_sets, gene_names
        As in `gene_set_enrichment`. The symbols also name the genes in the report.
    other
        A second cohort, as in `module_preservation`.
    n_hubs : int, default=10
    plot_by : str, optional
        The column of `traits` by which every heatmap sorts the samples. By default each cluster
        has the trait that it follows most closely.

    Examples
    --------
    >>> import tempfile
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, _ = make_simulation((20, 20))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     paths = write_study(labels, X, folder, traits={"sex": ["F", "M"] * 50})
    >>> "traits.tsv" in [path.name for path in paths]
    True
    """
    n_hubs = check_integer("n_hubs", n_hubs, 1)
    clustering = named_clustering(model, X)
    data, design, batches = clustering.align(X), None, None
    traits, covariates, groups, cohorts = from_obs(X, traits, covariates, groups, cohorts)
    if traits is not None:
        design = fitted_design(data, traits, covariates, groups)
        known = matched_rows(traits, data.samples, len(design.traits), "traits")
        batches = batch_columns(known, design.covariates.columns)
    if cohorts is not None:
        cohorts = matched_rows(cohorts, data.samples, data.shape[0], "cohorts")
        cohorts = as_category(one_column(cohorts, "cohorts"))
    rest = {"batches": batches, "cohorts": cohorts, "other": other}
    questions = ask(
        data.variables, design, gene_sets, gene_names, n_hubs=n_hubs, plot_by=plot_by, **rest
    )
    study, inputs = answer(clustering, data, questions), [] if source is None else [source]
    return write_files(model, X, folder, study, inputs, [*notes, *questions.notes], ())


def write_files(
    model: Any,
    X: Any,
    folder: str | PathLike[str],
    study: Study | None,
    inputs: Sequence[str | PathLike[str]],
    notes: Sequence[str],
    warnings: Sequence[str],
) -> list[Path]:
    """Write the results, and those of the study if there is one. The first input gave X."""
    clustering, folder = named_clustering(model, X), Path(folder).expanduser()
    files = [Path(file).expanduser() for file in inputs]
    added = [] if study is None else study_files(study.questions, study.families is not None)
    names = result_files(clustering.unit, clustering.profile is not None, added)
    check_folder(folder, names, *files)
    parameters, source = _parameters(clustering), files[0].absolute().name if files else None
    record = {"gpucore": __version__, "model": clustering.method, "parameters": parameters}
    symbols = None if study is None else study.questions.symbols
    noun, prepared = _noun(clustering), str(clustering.preparation or "")
    if prepared not in " ".join([*notes, *warnings]):
        notes = [*notes, prepared]
    page = {
        "title": source or f"{noun.title()}s",
        "method": _METHODS.get(clustering.method, clustering.method),
        "noun": noun,
        "parameters": parameters,
        "files": names[:-1],
    }

    with replacing(folder, {**record, "input": source}, *files) as new:
        write_table(with_symbols(clustering.variables(), symbols, slice(None)), new / names[0])
        write_clusters(clustering, symbols, new / "clusters", "cluster")
        pictures = item_pictures(clustering)
        if "tree.graphml" in names:
            forest = _whole_forest(clustering, X, study)
            edges = pd.DataFrame(forest.edges._asdict(), copy=False)
            write_graphml(node_table(clustering), edges, new / "tree.graphml")
            pictures = core_pictures(clustering, X, forest)
        if clustering.profile is not None:
            write_table(clustering.profile, new / "profile.tsv")
        if study is None:
            page |= {"headline": headline(clustering), "notes": notes, "warnings": warnings}
            page |= cluster_sections(clustering, pictures)
        else:
            write_answers(study, model, new)
            page |= study_sections(study, noun, notes, warnings)
        write_page(new / "report.html", "clusters" if study is None else "study", page)
    return [folder / name for name in (*names, MANIFEST)]


def result_files(unit: str, has_profile: bool, of_study: Sequence[str] = ()) -> list[str]:
    """Name the files for a clustering of variables or of items."""
    names = [f"{unit}s.tsv", "clusters.tsv", "clusters.gmt"]
    if unit == "variable":
        names.append("tree.graphml")
    if has_profile:
        names.append("profile.tsv")
    return [*names, *of_study, "report.html"]


def headline(model: Any) -> str:
    """Sum a fit up in a sentence."""
    clustering = Clustering.of(model)
    labels, settings = clustering.labels, clustering.settings
    clusters = counted(clustering.n_clusters, _noun(clustering))
    found = f"{len(labels):,} {clustering.unit}s in {clusters}"
    if clustering.unit == "variable":
        found = f"{(labels >= 0).sum():,} of {found}"
    used = [
        text.format(settings[name])
        for name, text in _HEADLINE.items()
        if isinstance(settings.get(name), Real)
    ]
    return f"{found}, at {' and '.join(used)}." if used else f"{found}."


def _noun(clustering: Clustering) -> str:
    return "module" if clustering.method == "CoreModules" else "cluster"


def _parameters(clustering: Clustering) -> dict[str, Any]:
    """Return the settings that bear on the clusters."""
    settings = clustering.settings.items()
    return {name: value for name, value in settings if value is not None and name not in _UNLISTED}


def _whole_forest(clustering: Clustering, X: Any, study: Study | None) -> SpanningForest:
    """Return the fit's forest if it is whole, and otherwise build it from X as the fit saw it."""
    forest, settings = clustering.forest, clustering.settings
    given = {} if clustering.refit is None else clustering.refit.get_params(deep=False)
    options = {name: given[name] for name in ("backend", "n_jobs", "client") if name in given}
    options["similarity"] = "precomputed"
    if clustering.axis is not None:
        data = clustering.align(X) if study is None else study.data
        X, options["covariates"] = data.values, data.covariates
        options["normalize"] = "none" if data.model is None else data.model.normalize
        # After cosine or adjusting, the clustering's own measure is not the one that was asked for.
        options["similarity"] = settings.get("similarity", clustering.measure.name)
    is_kept_whole = settings.get("whole_forest") or settings.get("method") == "standard"
    if forest and (is_kept_whole or forest.n_edges == forest.n_nodes - 1):
        return forest
    with catch_warnings():
        for category in (ExcludedVariablesWarning, FallbackWarning):  # the fit gave these
            simplefilter("ignore", category)
        forest = maximum_spanning_forest(
            X, signed=clustering.measure.signed, min_overlap=clustering.min_overlap, **options
        )
    return SpanningForest(*clustering.align_edges(forest), forest.n_nodes, clustering.names)
