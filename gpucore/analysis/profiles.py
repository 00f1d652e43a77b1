"""One profile over the samples for each cluster."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from gpucore.analysis.correlate import Scores, standardise
from gpucore.analysis.data import Data, cluster_index, model_data
from gpucore.backends.interface import Groups
from gpucore.core.clusters import list_members
from gpucore.estimator import CoreClustering
from gpucore.runtime.memory import require_memory
from gpucore.runtime.progress import progress
from gpucore.runtime.threads import serial_blas
from gpucore.types import Floats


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
            block = standardise(data.values[:, nodes], model.similarity)
            profiles[cluster] = _first_component(block, int(nodes.searchsorted(representative)))
            advance(1)
    return profiles.T


def _first_component(block: Scores, anchor: int) -> Floats:
    """Return the standardised component that rises with member `anchor`."""
    out = np.full(block.scores.shape[1], np.nan)
    varies = block.scores.any(axis=1)
    if not varies.any():
        return out
    seen = block.seen[varies]
    scores = block.scores[varies] * np.sqrt(seen.sum(axis=1, keepdims=True))
    if len(scores) <= len(out):
        loadings = _leading_vector(scores @ scores.T)
    else:
        loadings = scores @ _leading_vector(scores.T @ scores)
    weight = np.abs(loadings) @ seen
    rows = weight > 0
    profile = (loadings @ scores)[rows] / weight[rows]
    profile -= profile.mean()
    # In other samples the representative may be constant, and then the next member decides.
    agreement = np.roll(block.scores[:, rows] @ profile, -anchor)
    out[rows] = profile / np.copysign(profile.std(ddof=1), agreement[np.argmax(agreement != 0)])
    return out


def _leading_vector(gram: Floats) -> Floats:
    return linalg.eigh(gram, subset_by_index=[len(gram) - 1] * 2, check_finite=False)[1][:, 0]
