"""How closely every variable follows each cluster's eigengene."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.analysis.profiles import cluster_profiles
from gpucore.backends import get_backend
from gpucore.backends.scores import Scores, correlate, standardise
from gpucore.backends.unit_columns import HeldColumns
from gpucore.core.thresholds import FALSE_ALARM_RATE
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.matrices import runs
from gpucore.data.inputs.parameters import check_number
from gpucore.data.measures.null import chance_level
from gpucore.data.measures.overlap import resolve_overlap
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Parameter
from gpucore.runtime.progress import progress
from gpucore.values.clustering import Clustering

BLOCK_VALUES = 1 << 20  # of data, and of correlations, that are dense at once
_LEAST_WIDTH = 16  # columns that make a pass over the eigengenes worthwhile


def module_membership(model: Any, X: Any) -> pd.DataFrame:
    """Return kME: the correlation of each variable (row) with each eigengene (column).

    It is the model's kind of correlation with its sign, over the samples that a pair shares, and
    NaN where the model would give a pair no weight. The arguments are those of `eigengenes`.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, hubs = make_simulation((20, 20))
    >>> bool(module_membership(labels, X).loc[hubs[1], 1] > 0.9)
    True
    """
    clustering = Clustering.of(model)
    data = clustering.align(X)
    p, count = len(data.variables), clustering.n_clusters
    advice = "extend_clusters finds each variable's best cluster without it."
    require_memory(8 * p * count, f"A table of {p:,} variables by {count:,} clusters", advice)
    table = np.empty((p, count))
    for part, r, _ in _kme_blocks(clustering, data):
        table[part] = r
    frame = pd.DataFrame(table, _variable_index(data), clustering.clusters, copy=False)
    return data.returned(frame)


def extend_clusters(model: Any, X: Any, *, min_membership: float | str = "auto") -> pd.DataFrame:
    """Give each unclustered variable to the cluster whose eigengene it follows most closely.

    Cores keep their members and the model is not changed. Closeness is |kME|, or kME for a signed
    model, and ties go to the lowest cluster. Variables are taken a block at a time.

    Parameters
    ----------
    model, X
        As in `eigengenes`.
    min_membership : float or "auto", default="auto"
        The closeness needed to join, inclusive. "auto" asks for the model's ξ if it has one, and
        for a correlation that is significant at 5% after Bonferroni's correction for all pairs of
        an unclustered variable and a cluster.

    Returns
    -------
    DataFrame
        A row for each variable: `cluster` (-1 for none), `is_core`, and `membership`, its kME in
        that cluster. Every analysis, plot and export takes it in place of a model.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, _ = make_simulation((20, 20))
    >>> labels[15:20] = -1
    >>> extend_clusters(labels, X)["cluster"].value_counts().tolist()
    [20, 20]
    """
    check_number("min_membership", min_membership, 0, ("auto",))
    if min_membership != "auto" and float(min_membership) > 1:
        raise ParameterError(
            Parameter("min_membership"), f" must be at most 1, got {min_membership!r}."
        )
    clustering = Clustering.of(model)
    data = clustering.align(X)
    is_core = clustering.labels >= 0
    if min_membership == "auto":
        n_tests = int((~is_core).sum()) * clustering.n_clusters
        levels = _chance_levels(len(data.observed), n_tests)
        levels = np.maximum(levels, clustering.settings.get("min_coherence", 0.0))
    else:
        levels = np.full(len(data.observed) + 1, float(min_membership))
    labels, membership = closest_clusters(clustering, data, levels)
    columns = {"cluster": clustering.named(labels), "is_core": is_core, "membership": membership}
    return data.returned(pd.DataFrame(columns, _variable_index(data)))


def closest_clusters(clustering: Clustering, data: Dataset, levels: Floats) -> tuple[Ids, Floats]:
    """Return the labels with each unclustered variable in its closest cluster, and the kME there.

    Over n shared samples, a closeness counts from `levels[n]` up.
    """
    labels, membership = np.array(clustering.labels), np.full(len(clustering.labels), np.nan)
    for part, r, count in _kme_blocks(clustering, data):
        closeness = r if clustering.measure.signed else np.abs(r)
        qualifies = closeness >= levels[count]
        best = np.where(qualifies, closeness, -np.inf).argmax(axis=1)
        best[~qualifies.any(axis=1)] = -1
        labels[part] = chosen = np.where(labels[part] >= 0, labels[part], best)
        membership[part] = np.where(chosen >= 0, r[np.arange(len(r)), chosen], np.nan)
    return labels, membership


def _kme_blocks(clustering: Clustering, data: Dataset) -> Iterator[tuple[slice, Floats, Any]]:
    """Yield runs of variables, with their kME and the number of samples behind each value."""
    if not clustering.n_clusters:
        return
    profiles = standardise(cluster_profiles(clustering, data)[data.observed], clustering.measure)
    n, p = len(data.observed), len(data.variables)
    overlap = resolve_overlap(clustering.min_overlap, n)
    step = max(_LEAST_WIDTH, BLOCK_VALUES // max(n, clustering.n_clusters))
    unit = _complete_sparse_columns(data) if profiles.seen.all() and n >= overlap else None
    if unit is not None:
        yield from _of_sparse_columns(unit, profiles)
        return
    with progress("Module membership", p) as advance:
        for start in range(0, p, step):
            part = slice(start, start + step)
            block = standardise(data.block(part)[data.observed], clustering.measure)
            yield part, *correlate(block, profiles, overlap)
            advance(step)


def _complete_sparse_columns(data: Dataset) -> HeldColumns | None:
    """Return the unit columns of a sparse table without gaps, whose zeros need not be read."""
    if not sparse.issparse(data.table) or np.isnan(data.table.data).any():
        return None
    observed = data.take_rows(data.observed) if data.has_empty_samples else data
    return HeldColumns.of(observed, get_backend("cpu"))


def _of_sparse_columns(unit: HeldColumns, profiles: Scores) -> Iterator[tuple[slice, Floats, Any]]:
    products, nodes = (
        unit.products_with(profiles.scores),
        np.arange(len(unit.count), dtype=np.int32),
    )
    for part in runs(len(profiles.scores), len(nodes)):
        is_defined = np.outer(unit.scale[part] > 0, profiles.scores.any(axis=1))
        r = np.where(is_defined, np.clip(products(nodes[part]), -1.0, 1.0), np.nan)
        yield part, r, np.broadcast_to(unit.n_samples, r.shape)


def _chance_levels(n_samples: int, n_tests: int) -> Floats:
    """Return, for each number of shared samples, the |r| that Gaussian noise stays below."""
    levels = np.full(n_samples + 1, np.inf)
    tail = FALSE_ALARM_RATE / max(n_tests, 1)
    levels[3:] = chance_level(np.arange(3, n_samples + 1), tail)
    return levels


def _variable_index(data: Dataset) -> pd.Index:
    return data.variables.rename("variable") if data.variables.nlevels == 1 else data.variables
