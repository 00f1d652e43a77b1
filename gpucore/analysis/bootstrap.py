"""How well clusters and representatives survive a new draw of the samples."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gpucore import exceptions
from gpucore.data.inputs.parameters import check_integer, generator
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.progress import progress
from gpucore.values.clustering import Clustering
from gpucore.values.members import cluster_sizes

_OF_A_RESAMPLE = (  # warnings that would describe a draw, not the user's data
    exceptions.ExcludedVariablesWarning,
    exceptions.FallbackWarning,
    exceptions.NoClusterWarning,
    exceptions.OutlierWarning,
    exceptions.PreparationWarning,
)


def bootstrap_support(
    model: Any, X: Any, *, n_resamples: int = 100, random_state: Any = 0
) -> pd.DataFrame:
    """Draw the samples with replacement, cluster each draw, and compare with the model.

    Every draw is a whole fit, with the model's back end, τ and preparation; a sample keeps its
    covariates, group and cohort. A `CoreClustering` keeps its ξ, and `CoreModules` tests its cores
    again. A cluster's match in a draw is the cluster with the highest Jaccard index to it: the
    members they share over the members that either has.

    Parameters
    ----------
    model, X
        As in `eigengenes`.
    n_resamples : int, default=100
    random_state : int, Generator, RandomState or None, default=0

    Returns
    -------
    DataFrame
        A row for each cluster: its `representative`; `support`, the mean Jaccard index to its
        match; `retained`, the mean share of its members that are in any cluster; and
        `representative_support`, the share of draws in which its representative is one again.

    Examples
    --------
    >>> import gpucore
    >>> X = gpucore.datasets.make_simulation((20, 20)).X
    >>> model = gpucore.CoreClustering(min_cluster_size=15).fit(X)
    >>> bool(bootstrap_support(model, X, n_resamples=3)["support"].min() > 0.9)
    True
    """
    n_resamples = check_integer("n_resamples", n_resamples, 1)
    rng, clustering = generator(random_state), Clustering.of(model)
    data = clustering.align(X)
    if clustering.refit is None:
        raise ParameterError(
            "The bootstrap clusters each draw again, so it needs a CoreClustering or CoreModules, "
            "not labels alone."
        )
    refit, labels, chosen = clone(clustering.refit), clustering.labels, clustering.representatives
    count = clustering.n_clusters
    sizes, codes = cluster_sizes(labels), _sample_codes(clustering, len(data.observed))
    support, retained, again = np.zeros((3, count))
    with warnings.catch_warnings(), progress("Bootstrap", n_resamples) as advance:
        for category in _OF_A_RESAMPLE:
            warnings.simplefilter("ignore", category)
        for _ in range(n_resamples if count else 0):
            places = np.sort(rng.choice(len(data.observed), len(data.observed)))
            rows, own = data.observed[places], {name: codes[name][places] for name in codes}
            covariates = None if data.covariates is None else data.covariates.iloc[rows]
            drawn = refit.fit(data.values[rows], covariates=covariates, **own).to_clustering()
            if "family_level" in (settings := clustering.settings):
                drawn = drawn.families(settings["family_level"], settings["n_families"])
            support += _best_jaccard(labels, sizes, drawn.labels)
            retained += np.bincount(labels + 1, drawn.labels >= 0)[1:] / sizes
            if chosen is not None:
                again += np.isin(chosen, drawn.representatives)
            advance(1)
    has_representatives = chosen is not None
    columns = {
        "representative": data.variables[chosen].to_numpy() if has_representatives else None,
        "support": support / n_resamples,
        "retained": retained / n_resamples,
        "representative_support": again / n_resamples if has_representatives else np.nan,
    }
    return data.returned(pd.DataFrame(columns, clustering.clusters))


def _sample_codes(clustering: Clustering, n_samples: int) -> dict[str, Ids]:
    """Return the groups and the cohorts of the fitted samples, where the fit had them."""
    given = clustering.details.get("samples", {})
    codes = {name: each for name, each in given.items() if each is not None}
    for name, each in codes.items():
        if len(each) != n_samples:
            raise ParameterError(
                f"The fit had {name} for {len(each):,} samples, so its bootstrap needs those "
                f"samples, and X has {n_samples:,}."
            )
    return codes


def _best_jaccard(labels: Ids, sizes: Any, drawn: Ids) -> Floats:
    """Return each cluster's highest Jaccard index, from the pairs of clusters that overlap."""
    in_both = (labels >= 0) & (drawn >= 0)
    keys = labels[in_both].astype(np.int64) * len(labels) + drawn[in_both]
    keys, shared = np.unique(keys, return_counts=True)
    own, other = np.divmod(keys, len(labels))
    best = np.zeros(len(sizes))
    np.maximum.at(best, own, shared / (sizes[own] + np.bincount(drawn + 1)[other + 1] - shared))
    return best
