"""Tight groups of variables, and one representative for each, on GPUs and CPUs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpucore.values.storage import restore as restore
from gpucore.values.storage.tags import serve_former_modules
from gpucore.version import __version__ as __version__

if TYPE_CHECKING:  # the same names as below, for type checkers and editors
    from gpucore import datasets as datasets
    from gpucore import exceptions as exceptions
    from gpucore import export as export
    from gpucore import io as io
    from gpucore import metrics as metrics
    from gpucore import plot as plot
    from gpucore.analysis import bootstrap_support as bootstrap_support
    from gpucore.analysis import eigengenes as eigengenes
    from gpucore.analysis import extend_clusters as extend_clusters
    from gpucore.analysis import gene_set_enrichment as gene_set_enrichment
    from gpucore.analysis import gene_significance as gene_significance
    from gpucore.analysis import hub_genes as hub_genes
    from gpucore.analysis import module_membership as module_membership
    from gpucore.analysis import module_preservation as module_preservation
    from gpucore.analysis import sweep as sweep
    from gpucore.analysis import trait_associations as trait_associations
    from gpucore.annotated import cluster_anndata as cluster_anndata
    from gpucore.cast import CAST as CAST
    from gpucore.core.estimator import CoreClustering as CoreClustering
    from gpucore.core.functions import maximum_spanning_forest as maximum_spanning_forest
    from gpucore.core.functions import similarity_matrix as similarity_matrix
    from gpucore.dendrogram import Multidendrogram as Multidendrogram
    from gpucore.diagnosis import doctor as doctor
    from gpucore.io import read_dimacs as read_dimacs
    from gpucore.io import read_gmt as read_gmt
    from gpucore.io import read_pajek as read_pajek
    from gpucore.io import read_table as read_table
    from gpucore.modules import CoreModules as CoreModules
    from gpucore.multiscale import MultiscaleClustering as MultiscaleClustering
    from gpucore.multiscale import modularity as modularity
    from gpucore.multiscale import resistance_bounds as resistance_bounds
    from gpucore.selection.estimator import CoreSelector as CoreSelector
    from gpucore.selection.rows import deduplicate as deduplicate
    from gpucore.selection.rows import similar_pairs as similar_pairs
    from gpucore.values.clustering import Clustering as Clustering
    from gpucore.values.graphs import Graph as Graph
    from gpucore.values.graphs import SpanningForest as SpanningForest
    from gpucore.values.storage.archive import load as load
    from gpucore.values.storage.archive import save as save

# Names load on first use, so that a program pays only for the parts it calls.
_HOMES = {
    "CAST": "cast",
    "Clustering": "values.clustering",
    "CoreClustering": "core.estimator",
    "CoreModules": "modules",
    "CoreSelector": "selection.estimator",
    "Graph": "values.graphs",
    "Multidendrogram": "dendrogram",
    "MultiscaleClustering": "multiscale",
    "SpanningForest": "values.graphs",
    "bootstrap_support": "analysis",
    "cluster_anndata": "annotated",
    "deduplicate": "selection.rows",
    "doctor": "diagnosis",
    "eigengenes": "analysis",
    "extend_clusters": "analysis",
    "gene_set_enrichment": "analysis",
    "gene_significance": "analysis",
    "hub_genes": "analysis",
    "load": "values.storage.archive",
    "maximum_spanning_forest": "core.functions",
    "modularity": "multiscale",
    "module_membership": "analysis",
    "module_preservation": "analysis",
    "read_dimacs": "io",
    "read_gmt": "io",
    "read_pajek": "io",
    "read_table": "io",
    "resistance_bounds": "multiscale",
    "save": "values.storage.archive",
    "similar_pairs": "selection.rows",
    "similarity_matrix": "core.functions",
    "sweep": "analysis",
    "trait_associations": "analysis",
}
_SUBMODULES = ("datasets", "exceptions", "export", "io", "metrics", "plot")

__all__ = sorted(_HOMES)

serve_former_modules()


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gpucore.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"gpucore.{name}")
    raise AttributeError(f"module 'gpucore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES, "__version__"])
