"""Gather what a fitted model has to say, and write it all."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any
from warnings import catch_warnings, simplefilter

import pandas as pd

from gpucore.analysis.naming import named_clustering
from gpucore.analysis.study import Questions, answer, ask
from gpucore.analysis.traits import fitted_design
from gpucore.core.functions import maximum_spanning_forest
from gpucore.data.inputs.parameters import check_integer
from gpucore.exceptions import ExcludedVariablesWarning, FallbackWarning
from gpucore.export.cards import study_sections
from gpucore.export.figures import core_pictures, item_pictures
from gpucore.export.folder import MANIFEST, check_folder, replacing
from gpucore.export.graphml import node_table, write_graphml
from gpucore.export.report import write_report
from gpucore.export.study import study_files, with_symbols, write_answers
from gpucore.export.tables import write_gmt, write_table
from gpucore.values.clustering import Clustering
from gpucore.values.graphs import SpanningForest
from gpucore.version import __version__

_METHODS = {
    "CoreClustering": "CORE-clustering",
    "CoreModules": "Co-expression modules",
    "MultiscaleClustering": "Multiscale modularity",
}
_NOUNS = {"CoreModules": "module"}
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
    data = clustering.align(X)
    design = None if traits is None else fitted_design(clustering, data, traits, covariates, groups)
    questions = ask(data.variables, design, gene_sets, gene_names, other, n_hubs, plot_by)
    notes = [*notes, *questions.notes]
    return write_files(model, X, folder, questions, [] if source is None else [source], notes, ())


def write_files(
    model: Any,
    X: Any,
    folder: str | PathLike[str],
    questions: Questions | None,
    inputs: Sequence[str | PathLike[str]],
    notes: Sequence[str],
    warnings: Sequence[str],
) -> list[Path]:
    """Write the results, and a study's if there are `questions`. The first input gave X."""
    clustering, folder = named_clustering(model, X), Path(folder).expanduser()
    files = [Path(file).expanduser() for file in inputs]
    names = result_files(clustering.unit, clustering.profile is not None, questions)
    check_folder(folder, names, *files)
    noun, parameters = _NOUNS.get(clustering.method, "cluster"), _parameters(clustering)
    source = files[0].absolute().name if files else None
    record = {"gpucore": __version__, "model": clustering.method, "parameters": parameters}
    has_tree = "tree.graphml" in names
    data = clustering.align(X) if questions or (has_tree and clustering.axis) else None
    study = answer(clustering, data, questions) if questions and data else None
    clusters, symbols = clustering.summary(), questions and questions.symbols

    with replacing(folder, {**record, "input": source}, *files) as new:
        write_table(with_symbols(clustering.variables(), symbols, slice(None)), new / names[0])
        table = clusters.drop(columns="members").reset_index()
        write_table(with_symbols(table, symbols, clustering.representatives), new / "clusters.tsv")
        write_gmt(map(_gene_set, clusters.itertuples()), new / "clusters.gmt")
        pictures = item_pictures(clustering)
        if has_tree:
            forest = _whole_forest(clustering, X if data is None else data.values)
            edges = pd.DataFrame(forest.edges._asdict(), copy=False)
            write_graphml(node_table(clustering), edges, new / "tree.graphml")
            pictures = core_pictures(clustering, X, forest)
        if clustering.profile is not None:
            write_table(clustering.profile, new / "profile.tsv")
        if study is not None:
            write_answers(study, model, new)
        write_report(
            new / "report.html",
            clusters=clusters if symbols is None else _by_symbol(clustering, symbols),
            pictures=() if study else pictures,
            parameters=parameters,
            files=names[:-1],
            study=study and study_sections(study),
            title=source or f"{noun.title()}s",
            method=_METHODS.get(clustering.method, clustering.method),
            headline=headline(clustering),
            unit=clustering.unit,
            noun=noun,
            notes=[*notes, *map(str, filter(None, [clustering.preparation]))],
            warnings=warnings,
        )
    return [folder / name for name in (*names, MANIFEST)]


def result_files(unit: str, has_profile: bool, questions: Questions | None = None) -> list[str]:
    """Name the files for a clustering of variables or of items."""
    own = ["tree.graphml"] * (unit == "variable") + ["profile.tsv"] * has_profile
    own += study_files(questions) if questions else []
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
    clusters = f"{count:,} {_NOUNS.get(clustering.method, 'cluster')}{'s' * (count != 1)}"
    found = f"{share}{len(labels):,} {clustering.unit}s in {clusters}"
    return f"{found}, at {' and '.join(used)}." if used else f"{found}."


def _by_symbol(clustering: Clustering, symbols: pd.Index) -> pd.DataFrame:
    """Return the summary in names such as "Lep (P123)", so that a search finds either."""
    pairs = zip(symbols, clustering.index, strict=True)
    names = [f"{a} ({b})" if isinstance(a, str) and a != b else b for a, b in pairs]
    return replace(clustering, names=pd.Index(names, tupleize_cols=False)).summary()


def _parameters(clustering: Clustering) -> dict[str, Any]:
    """Return the settings that bear on the clusters."""
    settings = clustering.settings.items()
    return {name: value for name, value in settings if value is not None and name not in _UNLISTED}


def _gene_set(cluster: Any) -> tuple[str, str, list[Any]]:
    name = getattr(cluster, "representative", None)
    description = "na" if pd.isna(name) else f"representative {name}"
    return f"cluster_{cluster.Index}", description, cluster.members


def _whole_forest(clustering: Clustering, X: Any) -> SpanningForest:
    """Return the fit's forest if it is whole, and otherwise build it from the aligned X."""
    forest, settings, measure = clustering.forest, clustering.settings, clustering.measure
    is_kept_whole = settings.get("whole_forest") or settings.get("method") == "standard"
    # Prepared data may be too large to make dense, so its tree is the one that the fit kept.
    if forest and (is_kept_whole or clustering.preparation or forest.n_edges == forest.n_nodes - 1):
        return forest
    given = {} if clustering.refit is None else clustering.refit.get_params(deep=False)
    fitted_by = settings.get("similarity", measure.name)  # for cosine, `measure` is another
    with catch_warnings():
        for category in (ExcludedVariablesWarning, FallbackWarning):  # the fit gave these
            simplefilter("ignore", category)
        forest = maximum_spanning_forest(
            X,
            similarity="precomputed" if clustering.axis is None else fitted_by,
            signed=measure.signed,
            min_overlap=clustering.min_overlap,
            **{name: given[name] for name in ("backend", "n_jobs", "client") if name in given},
        )
    return SpanningForest(*clustering.align_edges(forest), forest.n_nodes, clustering.names)
