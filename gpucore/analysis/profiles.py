"""One profile over the samples for each cluster."""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.backends.components import Members
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.memory import require_memory
from gpucore.runtime.progress import progress
from gpucore.runtime.threads import serial_blas
from gpucore.values.clustering import Aligned, Clustering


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
        Named columns may come in any order. A few columns at a time are made dense, on the host.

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


def cluster_profiles(clustering: Clustering, data: Aligned) -> Floats:
    """Return the eigengenes as an array."""
    members, offsets = clustering.members()
    n, count = data.values.shape[0], len(offsets) - 1
    require_memory(8 * n * count, f"Finding {count:,} eigengenes")
    profiles, chosen = np.empty((count, n)), clustering.representatives
    # The matrices are small, so BLAS threads would cost more to wake than they save.
    with serial_blas(), progress("Eigengenes", count) as advance:
        for cluster in range(count):
            nodes = members[offsets[cluster] : offsets[cluster + 1]]
            anchor = 0 if chosen is None else int(nodes.searchsorted(chosen[cluster]))
            own = Members(data.block, nodes, n, clustering.measure)
            profiles[cluster] = own.component(anchor).profile
            advance(1)
    return profiles.T
