"""One profile over the samples for each cluster."""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis.data import Data, cluster_index, model_data
from gpucore.backends.interface import Groups
from gpucore.backends.scores import first_component, standardise
from gpucore.core.clusters import list_members
from gpucore.estimator import CoreClustering
from gpucore.measures import get_measure
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.memory import require_memory
from gpucore.runtime.progress import progress
from gpucore.runtime.threads import serial_blas


def eigengenes(model: CoreClustering, X: Any) -> pd.DataFrame:
    """Return each cluster's first principal component, as a frame of samples by clusters.

    Members are standardised as the model's similarity sees them (ranked for Spearman, weighted for
    bicor). An eigengene has mean 0 and standard deviation 1, and rises with the cluster's
    representative, or with its lowest member if the model has none.

    With gaps, the loadings are those of the standardised members with 0 in each gap, and a sample
    gets the weighted mean of the members that it has, or NaN if it has none.

    Parameters
    ----------
    model : CoreClustering
        Fitted on data.
    X : array, frame or sparse matrix
        The fitted data, or other samples of its variables, which get components of their own.
        Named columns may come in any order. One cluster at a time is made dense, on the host.
    """
    data = model_data(model, X)
    profiles = cluster_profiles(model, data)
    return data.returned(pd.DataFrame(profiles, data.samples, cluster_index(model)))


def cluster_profiles(model: CoreClustering, data: Data) -> Floats:
    """Return the eigengenes as an array."""
    members, offsets = list_members(Groups(np.array(model.labels_, np.int32), model.coherence_))
    n, count, largest = data.values.shape[0], model.n_clusters_, np.diff(offsets).max(initial=0)
    require_memory(8 * n * (count + 4 * int(largest)), f"Finding {count:,} eigengenes")
    profiles = np.empty((count, n))
    # The matrices are small, so BLAS threads would cost more to wake than they save.
    with serial_blas(), progress("Eigengenes", count) as advance:
        for cluster, representative in enumerate(model.representatives_):
            nodes = members[offsets[cluster] : offsets[cluster + 1]]
            block = standardise(data.values[:, nodes], get_measure(model.similarity))
            profiles[cluster] = first_component(block, int(nodes.searchsorted(representative)))
            advance(1)
    return profiles.T
