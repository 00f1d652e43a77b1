"""Test each cluster's eigengene against what is known of the samples."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from gpucore.analysis.design import LEAST_SAMPLES, Contrast, Design, residuals, study_design
from gpucore.analysis.profiles import cluster_profiles
from gpucore.analysis.significance import ADJUSTMENTS, adjusted
from gpucore.backends.scores import correlate, standardise
from gpucore.data.inputs.parameters import check_choice
from gpucore.data.measures import Measure, check_correlation, get_measure
from gpucore.data.preparation import Recipe
from gpucore.runtime.dtypes import Floats
from gpucore.values.clustering import Aligned, Clustering


def trait_associations(
    model: Any,
    X: Any,
    traits: Any,
    *,
    covariates: Any = None,
    groups: Any = None,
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
        level, or for the later of only two. Dates and durations count as numbers.
    covariates : str, list of str, DataFrame or Series, optional
        Columns of `traits`, or values of their own, to adjust for. The correlation is then
        partial, and its p-value is that of the trait in a linear model with the covariates. Those
        that the fit removed from these samples are adjusted for in any case.
    groups : str, Series or array, optional
        The donor of each cell, or whatever else makes samples depend on each other. Each group
        counts once. A trait that varies mostly between groups is tested on the groups' means. One
        that varies mostly within them is tested on each group's own covariance with the eigengene,
        which for pairs is the paired t test.
    similarity : {"pearson", "spearman", "bicor"}, optional
        The kind of correlation; by default the model's.
    adjust : {"fdr", "bonferroni"}, default="fdr"
        The correction over all tests in the table; "fdr" is Benjamini and Hochberg's.

    Returns
    -------
    DataFrame
        A row for each `cluster` and `trait`, with `correlation`, `n_samples` (or groups), `p_value`
        (Student's t, two-sided) and `p_adjusted`. A pair that is constant, has too few samples or
        is confounded with the covariates has NaN, and does not count as a test.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, hubs = make_simulation((20, 20))
    >>> traits = {"weight": X[:, hubs[1]], "sex": ["F", "M"] * 50}
    >>> tests = trait_associations(labels, X, traits, covariates="sex")
    >>> tests.query("p_adjusted < 1e-6")[["cluster", "trait"]].values.tolist()
    [[1, 'weight']]
    """
    if similarity is not None:
        check_correlation(similarity)
    check_choice("adjust", adjust, ADJUSTMENTS)
    clustering = Clustering.of(model)
    data = clustering.align(X)
    design = fitted_design(clustering, data, traits, covariates, groups)
    measure = get_measure(similarity) if similarity else clustering.measure
    profiles = cluster_profiles(clustering, data)
    return data.returned(trait_tests(profiles, clustering.clusters, design, measure, adjust))


def fitted_design(
    clustering: Clustering, data: Aligned, traits: Any, covariates: Any, groups: Any
) -> Design:
    """Return the tests to make, which also adjust for what the fit removed from these samples."""
    recipe, removed = clustering.preparation, None
    if isinstance(recipe, Recipe) and recipe.known is not None:
        recalled = recipe.known.recalled(data.values)
        removed = recalled if recalled.iloc[data.observed].notna().all(axis=None) else None
    return study_design(traits, covariates, groups, data.samples, data.values.shape[0], removed)


def trait_tests(
    profiles: Floats, clusters: pd.Index, design: Design, measure: Measure, adjust: str = "fdr"
) -> pd.DataFrame:
    """Return the table of `trait_associations`, for eigengenes that are at hand."""
    found = np.full((3, len(clusters), len(design.contrasts)), np.nan)
    by_gaps: dict[bytes, list[int]] = {}  # eigengenes with the same gaps are tested together
    for cluster, gaps in enumerate(np.isnan(profiles.T)):
        by_gaps.setdefault(gaps.tobytes(), []).append(cluster)
    for chosen in by_gaps.values():
        block = profiles[:, chosen]
        for k, contrast in enumerate(design.contrasts):
            found[:, chosen, k] = _test(block, contrast, design, measure)
    r, count, p_values = found.reshape(3, -1)
    columns = {
        "cluster": clusters.repeat(len(design.contrasts)),
        "trait": [contrast.name for contrast in design.contrasts] * len(clusters),
        "correlation": r,
        "n_samples": count.astype(np.int64),
        "p_value": p_values,
        "p_adjusted": adjusted(p_values, adjust),
    }
    return pd.DataFrame(columns)


def _test(profiles: Floats, contrast: Contrast, design: Design, measure: Measure) -> Any:
    """Return the correlation, the count and the p-value, for eigengenes that share their gaps."""
    rows = np.flatnonzero(~np.isnan(contrast.values + profiles[:, 0]))
    count = len(rows) if design.groups is None else len(np.unique(design.groups[rows]))
    r = p_values = np.full(profiles.shape[1], np.nan)
    if count < LEAST_SAMPLES:
        pass
    elif design.groups is None and not design.covariates.shape[1]:
        pair = (
            standardise(profiles[rows], measure),
            standardise(contrast.values[rows, None], measure),
        )
        r = correlate(*pair, LEAST_SAMPLES)[0][:, 0]
        p_values = _student(r, count - 2)
    else:
        trait, covariates, others = design.reduced(
            contrast, rows, profiles, lambda block: standardise(block, measure).scores.T
        )
        left, rank = residuals(np.hstack([trait, others]), covariates)
        products, lengths = left[:, :1] * left[:, 1:], np.linalg.norm(left, axis=0)
        with np.errstate(invalid="ignore"):
            r = np.clip(products.sum(axis=0) / (lengths[0] * lengths[1:]), -1.0, 1.0)
        if contrast.is_within:
            count, p_values = _across_groups(products, left[:, 0], design.groups[rows])
        else:
            p_values = _student(r, count - 2 - rank)
    is_test = ~np.isnan(r + p_values)
    return np.where(is_test, r, np.nan), np.full(len(r), count), np.where(is_test, p_values, np.nan)


def _student(r: Floats, freedom: int) -> Floats:
    return special.betainc(freedom / 2 if freedom > 0 else np.nan, 0.5, (1 - r) * (1 + r))


def _across_groups(products: Floats, trait: Floats, groups: Any) -> tuple[int, Floats]:
    """Test whether covariances have mean 0, over the groups in which the trait varies."""
    varies = pd.Series(np.abs(trait)).groupby(groups).max() > 1e-8 * np.abs(trait).max()
    covariances = pd.DataFrame(products).groupby(groups).sum()[varies].to_numpy()
    if len(covariances) < LEAST_SAMPLES:
        return len(covariances), np.full(products.shape[1], np.nan)
    return len(covariances), stats.ttest_1samp(covariances, 0.0).pvalue
