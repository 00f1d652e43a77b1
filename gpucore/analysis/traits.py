"""Test each cluster's eigengene against what is known of the samples."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis.association import Associations
from gpucore.analysis.design import Design, study_design
from gpucore.analysis.multiple_testing import ADJUSTMENTS, adjusted
from gpucore.analysis.profiles import cluster_profiles
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.anndata import is_anndata
from gpucore.data.inputs.parameters import check_choice
from gpucore.data.measures import Measure, check_correlation, get_measure
from gpucore.runtime.dtypes import Floats
from gpucore.values.clustering import Clustering


def trait_associations(
    model: Any,
    X: Any,
    traits: Any,
    *,
    covariates: Any = None,
    groups: Any = None,
    within: Any = None,
    similarity: str | None = None,
    adjust: str = "fdr",
) -> pd.DataFrame:
    """Correlate each eigengene with each trait, over the samples that have both.

    Parameters
    ----------
    model, X
        As in `eigengenes`.
    traits : DataFrame, Series or array
        A row for each sample. Rows are matched by name if X is a frame too, and otherwise by
        position. A categorical or text column becomes a 0/1 trait named "column=level" for each
        level, or for the later of only two. Dates and durations count as numbers. If X is an
        AnnData object, this and the next three may name columns of its `obs`.
    covariates : str, list of str, DataFrame or Series, optional
        Columns of `traits`, or values of their own, to adjust for. The correlation is then
        partial, and its p-value is that of the trait in a linear model with the covariates. Those
        that the fit removed from these samples are adjusted for in any case.
    groups : str, Series or array, optional
        The donor of each cell, or whatever else makes samples depend on each other. Each group
        counts once. A trait that varies mostly between groups is tested on the groups' means. One
        that varies mostly within them is tested on each group's own slope, which for two levels
        is the paired t test of the groups' means.
    within : str, Series or array, optional
        The type of each cell, or any other category. Each trait is tested within each level, under
        a name such as "condition=treated in B cells", and the table gains the column `within`.
    similarity : {"pearson", "spearman", "bicor"}, optional
        The kind of correlation; by default the model's.
    adjust : {"fdr", "bonferroni"}, default="fdr"
        The correction over all tests in the table; "fdr" is Benjamini and Hochberg's.

    Returns
    -------
    DataFrame
        A row for each `cluster` and `trait`, with `correlation`, `n_samples` (or groups), `p_value`
        and `p_adjusted`. The test is Student's, two-sided, and a rare or skewed trait must pass a
        permutation test too. A pair that is constant, has too few samples or is confounded with
        the covariates has NaN, and does not count as a test.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, hubs = make_simulation((20, 20))
    >>> traits = {"weight": X[:, hubs[1]], "sex": ["F", "M"] * 50}
    >>> tests = trait_associations(labels, X, traits, covariates="sex")
    >>> tests.query("p_adjusted < 1e-6")[["cluster", "trait"]].values.tolist()
    [[1, 'weight']]
    """
    check_choice("adjust", adjust, ADJUSTMENTS)
    clustering = Clustering.of(model)
    measure, data = chosen_measure(clustering, similarity), clustering.align(X)
    design = fitted_design(data, *from_obs(X, traits, covariates, groups, within))
    profiles = cluster_profiles(clustering, data)
    return data.returned(trait_tests(profiles, clustering.clusters, design, measure, adjust))


def chosen_measure(clustering: Clustering, similarity: str | None) -> Measure:
    """Return the kind of correlation that is asked for, or else the model's."""
    if similarity is None:
        return clustering.measure
    check_correlation(similarity)
    return get_measure(similarity)


def from_obs(X: Any, *arguments: Any) -> list[Any]:
    """Replace each argument that names columns of an AnnData object's `obs` by those columns."""
    found = []
    for argument in arguments:
        names = [argument] if isinstance(argument, str) else argument
        is_in_obs = is_anndata(X) and isinstance(names, list) and pd.Index(names).isin(X.obs).all()
        found.append(X.obs[names] if is_in_obs else argument)
    return found


def fitted_design(
    data: Dataset, traits: Any, covariates: Any, groups: Any, within: Any = None
) -> Design:
    """Return the tests to make, which also adjust for what the fit removed from these samples."""
    removed = None if data.covariates is None else data.covariates.reset_index(drop=True)
    return study_design(traits, covariates, groups, data.samples, data.shape[0], removed, within)


def trait_tests(
    profiles: Floats, clusters: pd.Index, design: Design, measure: Measure, adjust: str = "fdr"
) -> pd.DataFrame:
    """Return the table of `trait_associations`, for eigengenes that are at hand."""
    shape = len(clusters), len(design.contrasts)
    r, p_values, counts = np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(shape, np.int64)
    by_gaps = defaultdict(list)  # eigengenes with the same gaps are tested together
    for cluster, profile in enumerate(profiles.T):
        by_gaps[np.isnan(profile).tobytes()].append(cluster)
    for chosen in by_gaps.values():
        block = profiles[:, chosen]
        for comparison, positions in design.comparisons(measure, ~np.isnan(block[:, 0])):
            associations = Associations(comparison, block)
            for position in positions:
                tested = associations.test(design.contrasts[position].values)
                r[chosen, position], p_values[chosen, position], counts[chosen, position] = tested
    r[np.isnan(p_values)] = np.nan
    columns = {
        "cluster": clusters.repeat(len(design.contrasts)),
        "trait": [contrast.name for contrast in design.contrasts] * len(clusters),
        "correlation": r.ravel(),
        "n_samples": counts.ravel(),
        "p_value": p_values.ravel(),
        "p_adjusted": adjusted(p_values.ravel(), adjust),
    }
    subsets = [contrast.subset for contrast in design.contrasts]
    if subsets[0] is not None:
        columns["within"] = subsets * len(clusters)
    return pd.DataFrame(columns)
