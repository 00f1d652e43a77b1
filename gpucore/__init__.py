"""Tight groups of variables, and one representative for each, on GPUs and CPUs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpucore.estimator import CoreClustering as CoreClustering
    from gpucore.types import Graph as Graph

__version__ = "0.1.0"

# Names load on first use, so that a program pays only for the parts it calls.
_HOMES = {
    "CAST": "cast",
    "Clustering": "result",
    "CoreClustering": "estimator",
    "CoreSelector": "selector",
    "Graph": "types",
    "Multidendrogram": "dendrogram",
    "MultiscaleClustering": "multiscale",
    "SpanningForest": "types",
    "bootstrap_support": "analysis",
    "cluster_anndata": "annotated",
    "doctor": "diagnosis",
    "eigengenes": "analysis",
    "extend_clusters": "analysis",
    "load": "storage.archive",
    "maximum_spanning_forest": "functions",
    "modularity": "multiscale",
    "module_membership": "analysis",
    "read_dimacs": "io",
    "read_pajek": "io",
    "read_table": "io",
    "resistance_bounds": "multiscale",
    "save": "storage.archive",
    "similarity_matrix": "functions",
    "sweep": "analysis",
    "trait_associations": "analysis",
}
_SUBMODULES = ("datasets", "exceptions", "export", "io", "metrics", "plot")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gpucore.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"gpucore.{name}")
    raise AttributeError(f"module 'gpucore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES, "__version__"])
