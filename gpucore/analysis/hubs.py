"""The members that follow their cluster's eigengene most closely."""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis.naming import named_clustering
from gpucore.analysis.profiles import cluster_profiles, held_members
from gpucore.backends.eigengenes import memberships
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.parameters import check_integer
from gpucore.data.measures.overlap import resolve_overlap
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.values.clustering import Clustering


def hub_genes(model: Any, X: Any, *, n_hubs: int | None = 10) -> pd.DataFrame:
    """List the members of each cluster that correlate best with its eigengene.

    Parameters
    ----------
    model, X
        As in `eigengenes`.
    n_hubs : int or None, default=10
        The most to list for a cluster. None lists every member.

    Returns
    -------
    DataFrame
        A row for each hub: `cluster`, `rank` from 1, `variable`, and `membership`, its kME. Hubs
        are ranked by |kME|, or by kME for a signed model, and ties go to the earlier variable.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, hubs = make_simulation((20, 20))
    >>> hub_genes(labels, X, n_hubs=1)["variable"].tolist() == hubs.tolist()
    True
    """
    n_hubs = check_integer("n_hubs", n_hubs, 1, (None,))
    clustering = named_clustering(model, X)
    data = clustering.align(X)
    ranked = ranked_members(clustering, data, cluster_profiles(clustering, data))
    return data.returned(hub_table(clustering, ranked, n_hubs))


def ranked_members(
    clustering: Clustering, data: Dataset, profiles: Floats
) -> list[tuple[Ids, Floats]]:
    """Return the positions of each cluster's members and their kME, the closest first."""
    if not clustering.n_clusters:
        return []
    unit, groups, members = held_members(clustering, data)
    overlap = resolve_overlap(clustering.min_overlap, len(data.observed))
    kme = memberships(unit, groups, profiles[data.observed].T, overlap)
    closeness = kme if clustering.measure.signed else np.abs(kme)
    order = np.lexsort((-closeness, groups.owners))
    return [(members[groups.members[k]], kme[k]) for k in np.split(order, groups.offsets[1:-1])]


def hub_table(
    clustering: Clustering, ranked: list[tuple[Ids, Floats]], n_hubs: int | None
) -> pd.DataFrame:
    """Return the table of `hub_genes`, indexed from 0."""
    nodes = np.concatenate([np.empty(0, np.int32), *(nodes[:n_hubs] for nodes, _ in ranked)])
    labels = clustering.labels[nodes]
    columns = {
        "cluster": clustering.named(labels),
        "rank": np.arange(len(labels)) - labels.searchsorted(labels) + 1,
        "variable": clustering.index[nodes].to_numpy(),
        "membership": np.concatenate([np.empty(0), *(r[:n_hubs] for _, r in ranked)]),
    }
    return pd.DataFrame(columns)
