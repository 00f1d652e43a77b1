"""Convert the state that formats 0 and 1 stored into today's. `_UPGRADES` says which types changed.

Those formats are fixed, so this module spells out what they meant and borrows nothing from the
methods. Their estimators held loose attributes, from which each function builds the `Clustering`.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import pandas as pd

from gpucore.data.measures import Pearson, get_measure
from gpucore.values.clustering import Clustering, used_settings
from gpucore.values.storage.tags import class_of

State = dict[str, Any]

_REASONS = [
    "",
    "constant",
    "too few samples",
    "too weak",
    "outside a core",
    "not significant",
    "too little overlap",
]
# The private attributes of estimators that the `Clustering` takes over.
_REPLACED = {"_details", "_samples", "_names", "_overlap", "_correlation"}
_REPLACED |= {"_took_graph", "_tree", "_labels", "_edges"}
_REPLACED |= {"_found", "_recipe", "_loadings", "_reasons"}


class Record:
    """The attributes of an object whose class is gone."""


class Row(tuple[Any, ...]):
    """The items of a named tuple whose class is gone."""

    def __new__(cls, *items: Any) -> Self:
        return super().__new__(cls, items)


def upgraded(tag: str, state: State) -> State:
    """Return the state of a type as today's format holds it."""
    return _UPGRADES[tag](state) if tag in _UPGRADES else state


def _estimator(tag: str, result: Callable[[Any, Any], Clustering]) -> Callable[[State], State]:
    """Return the upgrade of an estimator, whose `result` takes its attributes and a fresh twin."""

    def upgrade(state: State) -> State:
        if "labels_" not in state:  # never fitted
            return state
        kind = class_of(tag)
        parameters = {name: state.get(name, usual) for name, usual in kind().get_params().items()}
        found = result(SimpleNamespace(**state | parameters), kind(**parameters))
        derived = {name for name in state if isinstance(getattr(kind, name, None), property)}
        kept = state.keys() - derived - _REPLACED
        return {name: state[name] for name in state if name in kept} | {"_clustering": found}

    return upgrade


def _core_clustering(old: Any, twin: Any) -> Clustering:
    details, recipe = old._details, getattr(old, "preparation_", None)
    is_data, has_centres = old._samples is not None, old.representative is not None
    to_anchor = np.nan if details.to_anchor is None else details.to_anchor
    clusters = {"coherence": old.coherence_, "min_similarity": details.lowest}
    if is_data:
        has_clusters = details.top_sample is not None
        clusters["top_sample"] = old._samples[details.top_sample if has_clusters else []].to_numpy()
        clusters["top_sample_share"] = details.top_share if has_clusters else np.empty(0)
    members = {
        "sign": _signs(old.labels_, to_anchor),
        "similarity": np.abs(to_anchor) if has_centres else np.nan,
        "reason": _reasons(details.reasons),
    }
    if not has_centres:
        clusters = {"representative": None} | clusters
        members = {"is_representative": False} | members
    used = {"min_cluster_size": old.min_cluster_size_, "min_coherence": old.min_coherence_}
    used["normalize"] = "none" if recipe is None else recipe.normalize
    measure = get_measure(old.similarity, old.signed) if is_data else Pearson()
    return Clustering(
        old.labels_,
        old._names if old.forest_ is None else old.forest_.names,
        old.representatives_ if has_centres else None,
        axis="columns" if is_data else None,
        measure=measure if recipe is None else recipe.final_measure,
        min_overlap=getattr(old, "_overlap", None) or old.min_overlap,
        preparation=recipe,
        method="CoreClustering",
        settings=used_settings(twin, backend=old.backend_, **used),
        cluster_columns=clusters,
        member_columns=members,
        forest=old.forest_,
        refit=twin.set_params(**used),
    )


def _core_modules(old: Any, twin: Any) -> Clustering:
    labels, is_core, kme, representatives, n_cores, coherence, top_sample, top_share = old._found
    is_known, count = ~np.isnan(kme), len(n_cores)
    explained = np.bincount(labels[is_known], kme[is_known] ** 2, count)
    used = {"normalize": old.normalize_, "min_coherence": old.min_coherence_}
    return Clustering(
        labels,
        old.forest_.names,
        representatives,
        measure=old._recipe.final_measure,
        min_overlap=old._overlap,
        preparation=old.preparation_,
        method="CoreModules",
        settings=used_settings(twin, backend=old.backend_, **used),
        cluster_columns={
            "core_size": np.bincount(labels[is_core], minlength=count),
            "n_cores": n_cores,
            "coherence": coherence,
            "variance_explained": explained / np.bincount(labels[is_known], minlength=count),
            "top_sample": old._samples[top_sample].to_numpy(),
            "top_sample_share": top_share,
        },
        member_columns={
            "is_core": is_core,
            "membership": kme,
            "sign": _signs(labels, kme),
            "reason": _reasons(old._reasons),
        },
        forest=old.forest_,
        refit=twin.set_params(normalize=old.normalize_),
        details={"loadings": old._loadings},
    )


def _core_selector(old: Any, twin: Any) -> Clustering:
    return Clustering(
        old.labels_,
        None if old._names.equals(pd.RangeIndex(len(old.labels_))) else old._names,
        old.representatives_,
        measure=get_measure(old.similarity, old.signed),
        min_overlap=old.min_overlap,
        method="CoreSelector",
        settings=used_settings(twin, backend=old.backend_),
        member_columns={"kept": old.support_},
        details={
            "stand_in": old.stand_in_,
            "correlation": old._correlation,
            "reason": np.full(len(old.labels_), "", object),
        },
    )


def _cast(old: Any, twin: Any) -> Clustering:
    measure = get_measure("pearson" if old.similarity == "precomputed" else old.similarity, True)
    settings = used_settings(twin)
    return _items(old, twin, settings=settings, measure=measure, min_overlap=old.min_overlap)


def _multidendrogram(old: Any, twin: Any) -> Clustering:
    names = ("children", "heights", "ranges", "leaves")
    return _items(
        old,
        twin,
        settings=used_settings(twin, scale=old.scale_),
        profile=old.profile_,
        hierarchy={name: getattr(old._tree, name) for name in names},
        details={"tree": old._tree},
    )


def _multiscale(old: Any, twin: Any) -> Clustering:
    bounds = {} if old.bounds_ is None else {"bounds": old.bounds_}
    settings = used_settings(twin, scale=old.scale_, modularity=old.modularity_, **bounds)
    details = {"partitions": np.array(old._labels, np.int32)}
    return _items(old, twin, settings=settings, profile=old.profile_, details=details)


def _items(old: Any, twin: Any, **fields: Any) -> Clustering:
    is_square = getattr(old, "_took_graph", False) or old.similarity == "precomputed"
    return Clustering(
        old.labels_.astype(np.int32),
        old.names_,
        unit="item",
        axis=None if is_square else "rows",
        method=type(twin).__name__,
        **fields,
    )


def _signs(labels: Any, correlations: Any) -> Any:
    return np.where(correlations < 0, np.int8(-1), (labels >= 0).astype(np.int8))


def _reasons(codes: Any) -> pd.CategoricalIndex:
    return pd.CategoricalIndex(pd.Categorical.from_codes(codes, _REASONS))


_UPGRADES: dict[str, Callable[[State], State]] = {
    "CAST": _estimator("CAST", _cast),
    "CoreClustering": _estimator("CoreClustering", _core_clustering),
    "CoreModules": _estimator("CoreModules", _core_modules),
    "CoreSelector": _estimator("CoreSelector", _core_selector),
    "Covariates": lambda state: {"frame": state["frame"]},
    "Multidendrogram": _estimator("Multidendrogram", _multidendrogram),
    "MultiscaleClustering": _estimator("MultiscaleClustering", _multiscale),
}
