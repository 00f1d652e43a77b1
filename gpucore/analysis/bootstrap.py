"""How well clusters and representatives survive a new draw of the samples."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from gpucore import exceptions
from gpucore.analysis.data import cluster_index, model_data
from gpucore.estimator import CoreClustering
from gpucore.inputs.parameters import check_integer
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.progress import progress

_OF_A_RESAMPLE = (  # warnings that would describe a draw, not the user's data
    exceptions.ExcludedVariablesWarning,
    exceptions.FallbackWarning,
    exceptions.NoClusterWarning,
    exceptions.OutlierWarning,
)


def bootstrap_support(
    model: CoreClustering, X: Any, *, n_resamples: int = 100, random_state: int | None = 0
) -> pd.DataFrame:
    """Draw the samples with replacement, cluster each draw, and compare with the model.

    Every draw is a whole fit, with the model's back end, τ and ξ; "auto" is not resolved again.
    A cluster's match in a draw is the cluster with the highest Jaccard index to it: the members
    they share over the members that either has.

    Parameters
    ----------
    model, X
        As in `eigengenes`.
    n_resamples : int, default=100
    random_state : int or None, default=0

    Returns
    -------
    DataFrame
        A row for each cluster: its `representative`; `support`, the mean Jaccard index to its
        match; `retained`, the mean share of its members that are in any cluster; and
        `representative_support`, the share of draws in which its representative is one again.
    """
    check_integer("n_resamples", n_resamples, 1)
    check_integer("random_state", random_state, 0, (None,))
    data = model_data(model, X)
    resolved = {"min_cluster_size": model.min_cluster_size_, "min_coherence": model.min_coherence_}
    refit = CoreClustering(**model.get_params(deep=False) | resolved)
    labels, chosen, count = model.labels_, model.representatives_, model.n_clusters_
    sizes = np.bincount(labels + 1)[1:]
    support, retained, again = np.zeros((3, count))
    rng = np.random.default_rng(random_state)
    with warnings.catch_warnings(), progress("Bootstrap", n_resamples) as advance:
        for category in _OF_A_RESAMPLE:
            warnings.simplefilter("ignore", category)
        for _ in range(n_resamples if count else 0):
            rows = np.sort(rng.choice(data.observed, len(data.observed)))
            drawn = refit.fit_predict(data.values[rows])
            support += _best_jaccard(labels, sizes, drawn)
            retained += np.bincount(labels + 1, drawn >= 0)[1:] / sizes
            again += np.isin(chosen, refit.representatives_)
            advance(1)
    has_representatives = (chosen >= 0).all()
    columns = {
        "representative": data.variables[chosen].to_numpy() if has_representatives else None,
        "support": support / n_resamples,
        "retained": retained / n_resamples,
        "representative_support": again / n_resamples if has_representatives else np.nan,
    }
    return data.returned(pd.DataFrame(columns, cluster_index(model)))


def _best_jaccard(labels: Ids, sizes: Any, drawn: Ids) -> Floats:
    """Return each cluster's highest Jaccard index, from the pairs of clusters that overlap."""
    in_both = (labels >= 0) & (drawn >= 0)
    keys = labels[in_both].astype(np.int64) * len(labels) + drawn[in_both]
    keys, shared = np.unique(keys, return_counts=True)
    own, other = np.divmod(keys, len(labels))
    best = np.zeros(len(sizes))
    np.maximum.at(best, own, shared / (sizes[own] + np.bincount(drawn + 1)[other + 1] - shared))
    return best
