"""One profile over the samples for each cluster."""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.backends import get_backend
from gpucore.backends.eigengenes import eigengenes as find_eigengenes
from gpucore.backends.eigengenes import principal_loadings
from gpucore.backends.interface import Clusters
from gpucore.backends.unit_columns import HeldColumns
from gpucore.data.dataset import Dataset
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.memory import require_memory
from gpucore.values.clustering import Clustering


def eigengenes(model: Any, X: Any) -> pd.DataFrame:
    """Return each cluster's first principal component, as a frame of samples by clusters.

    Members are standardised as the model's similarity sees them (ranked for Spearman, weighted for
    bicor). An eigengene has mean 0 and standard deviation 1, and rises with the cluster's
    representative, or with its lowest member if the model has none.

    With gaps, the loadings are those of the standardised members with 0 in each gap, and a sample
    gets the weighted mean of the members that it has, or NaN if it has none.

    Parameters
    ----------
    model : estimator, Clustering or labels
        Anything that `Clustering.of` takes, except a model of a graph or a similarity matrix.
    X : array, frame or sparse matrix
        The fitted data, or other samples of its variables, which get components of their own.
        Named columns may come in any order. Sparse data stays sparse.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, _ = make_simulation((20, 20))
    >>> eigengenes(labels, X).shape
    (100, 2)
    """
    clustering = Clustering.of(model)
    data = clustering.align(X)
    profiles = cluster_profiles(clustering, data)
    return data.returned(pd.DataFrame(profiles, data.samples, clustering.clusters))


def cluster_profiles(clustering: Clustering, data: Dataset) -> Floats:
    """Return the eigengenes as an array."""
    n, count = data.shape[0], clustering.n_clusters
    require_memory(16 * n * count, f"Finding {count:,} eigengenes")
    profiles, anchors = np.full((n, count), np.nan), clustering.representatives
    if count:
        unit, groups, members = held_members(clustering, data)
        if anchors is not None:
            anchors = members.searchsorted(anchors).astype(np.int32)
        loadings = principal_loadings(unit, groups, anchors)
        profiles[data.observed] = find_eigengenes(unit, groups, loadings).profiles.T
    return profiles


def held_members(clustering: Clustering, data: Dataset) -> tuple[HeldColumns, Clusters, Ids]:
    """Return the members' observed samples, their clusters among them, and their positions."""
    members = np.flatnonzero(clustering.labels >= 0).astype(np.int32)
    own = data.take_columns(members)
    if len(data.observed) < data.shape[0]:
        own = own.take_rows(data.observed)
    return HeldColumns.of(own, get_backend("cpu")), Clusters.of(clustering.labels[members]), members
