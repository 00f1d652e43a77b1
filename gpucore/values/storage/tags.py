"""The table of stored types, which is all that ties a stored file to the layout of the package.

A file names each type by its tag, so a class can move freely if its row follows it. A tag is never
renamed or reused. Formats 0 and 1 named classes by their modules instead, and `pickle` imports
those, so `serve_former_modules` keeps them importable.

`import gpucore` loads this module, so it imports nothing heavy.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# A type that the package no longer has is read as one of these, for `migration` to convert.
RECORD = "values.storage.migration.Record"  # for a class with attributes
ROW = "values.storage.migration.Row"  # for a named tuple

# Tag: the class today, and the class that formats 0 and 1 named. Types are `Stored` classes, data
# classes or named tuples. A former name must not be given to another class in the same module.
TYPES: dict[str, tuple[str, str | None]] = {
    "Clustering": ("values.clustering.Clustering", "result.Clustering"),
    "Graph": ("values.graphs.Graph", "types.Graph"),
    "SpanningForest": ("values.graphs.SpanningForest", "types.SpanningForest"),
    "Edges": ("values.graphs.Edges", "types.Edges"),
    "Pearson": ("data.measures.Pearson", "measures.Pearson"),
    "Spearman": ("data.measures.Spearman", "measures.Spearman"),
    "Bicor": ("data.measures.Bicor", "measures.Bicor"),
    "Cosine": ("data.measures.Cosine", None),
    "CoreClustering": ("core.estimator.CoreClustering", "estimator.CoreClustering"),
    "Details": (RECORD, "core.details.Details"),
    "CoreSelector": ("selection.estimator.CoreSelector", "selector.CoreSelector"),
    "CAST": ("cast.estimator.CAST", "cast.estimator.CAST"),
    "Multidendrogram": (
        "dendrogram.estimator.Multidendrogram",
        "dendrogram.estimator.Multidendrogram",
    ),
    "Tree": ("dendrogram.tree.Tree", "dendrogram.tree.Tree"),
    "MultiscaleClustering": (
        "multiscale.estimator.MultiscaleClustering",
        "multiscale.estimator.MultiscaleClustering",
    ),
    "SweepResult": ("analysis.grid.SweepResult", "analysis.grid.SweepResult"),
    "Groups": ("backends.interface.Groups", "backends.interface.Groups"),
    "CoreModules": ("modules.estimator.CoreModules", "modules.estimator.CoreModules"),
    "Modules": (ROW, "modules.search.Modules"),
    "Loadings": ("modules.loadings.Loadings", "modules.scoring.Loadings"),
    "SampleModel": ("data.samples.model.SampleModel", "preparation.recipe.Recipe"),
    "Covariates": ("data.samples.covariates.Covariates", "preparation.covariates.Covariates"),
    "Sizes": ("data.samples.depth.Sizes", "preparation.depth.Sizes"),
    "DepthCurves": ("data.samples.depth.DepthCurves", "preparation.depth.DepthCurves"),
}

_TAGS = {f"gpucore.{today}": tag for tag, (today, _) in TYPES.items()}
FORMER_TAGS = {f"gpucore.{former}": tag for tag, (_, former) in TYPES.items() if former}


def tag_of(kind: type) -> str | None:
    """Return the tag of exactly this class, or None if it has none."""
    return _TAGS.get(f"{kind.__module__}.{kind.__qualname__}")


def class_of(tag: str) -> Any:
    """Return the class that a tag stands for today."""
    module, _, name = TYPES[tag][0].rpartition(".")
    return getattr(import_module(f"gpucore.{module}"), name)


def serve_former_modules() -> None:
    """Let `pickle` find every former class, whether its module is gone or only lacks it."""
    sys.meta_path.insert(0, _FormerModules())


class _FormerModules:
    """Finds the modules that former names mention, and loads those that are gone."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("gpucore.") or not any(
            former.startswith(f"{name}.") for former in FORMER_TAGS
        ):
            return None
        spec: Any = PathFinder.find_spec(name, path)
        # An upgrade can leave a folder of caches where a package was, and that has no origin.
        if spec is None or spec.origin is None:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        spec.loader.create_module = self.create_module
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name)
        vars(module)["__getattr__"] = partial(_former_class, spec.name)
        return module

    def exec_module(self, module: ModuleType) -> None:
        """A module that is gone has no code to run."""


def _former_class(module: str, name: str) -> Any:
    if (tag := FORMER_TAGS.get(f"{module}.{name}")) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return import_module("gpucore.values.storage.state").unpickled_as(tag)
