"""Every variable's correlation with each trait, beside its kME."""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis.design import LEAST_SAMPLES, Design
from gpucore.analysis.membership import closest_clusters
from gpucore.analysis.naming import named_clustering
from gpucore.analysis.traits import chosen_measure, fitted_design, from_obs
from gpucore.backends.scores import correlate, standardise
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.matrices import runs
from gpucore.data.measures import Measure, Pearson
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.memory import require_memory
from gpucore.values.clustering import Clustering


def gene_significance(
    model: Any,
    X: Any,
    traits: Any,
    *,
    covariates: Any = None,
    groups: Any = None,
    within: Any = None,
    similarity: str | None = None,
) -> pd.DataFrame:
    """Return every variable's correlation with each trait, which WGCNA calls gene significance.

    The arguments are those of `trait_associations`, and the correlations are of the same kind. A
    variable with gaps is correlated over the samples that it has. While covariates are fitted to
    it, a gap counts as its mean.

    Returns
    -------
    DataFrame
        A row for each variable: `cluster` (-1 for none); `closest`, which is that cluster, or else
        the one whose eigengene it follows best; `membership`, its kME in `closest`; and a column
        such as `r_weight` for each trait.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, hubs = make_simulation((20, 20))
    >>> table = gene_significance(labels, X, {"weight": X[:, hubs[1]]})
    >>> table.columns.tolist(), bool(table["r_weight"].idxmax() == hubs[1])
    (['cluster', 'closest', 'membership', 'r_weight'], True)
    """
    clustering = named_clustering(model, X)
    measure, data = chosen_measure(clustering, similarity), clustering.align(X)
    design = fitted_design(data, *from_obs(X, traits, covariates, groups, within))
    return data.returned(significance_table(clustering, data, design, measure))


def significance_table(
    clustering: Clustering, data: Dataset, design: Design, measure: Measure
) -> pd.DataFrame:
    """Return the table of `gene_significance`."""
    no_limit = np.full(len(data.observed) + 1, -np.inf)
    closest, membership = closest_clusters(clustering, data, no_limit)
    columns = {
        "cluster": clustering.named(clustering.labels),
        "closest": clustering.named(closest),
        "membership": membership,
    }
    headings = [f"r_{contrast.name}" for contrast in design.contrasts]
    correlations = pd.DataFrame(_correlations(data, design, measure), columns=headings)
    table = pd.concat([pd.DataFrame(columns), correlations], axis=1)
    return table.set_axis(data.variables.to_flat_index().rename("variable"))


def _correlations(data: Dataset, design: Design, measure: Measure) -> Floats:
    """Return variables by contrasts, reading a block of variables at a time."""
    (n, p), count = data.values.shape, len(design.contrasts)
    require_memory(16 * p * count, f"A table of {p:,} variables by {count:,} traits")
    models = []
    for comparison, positions in design.comparisons(measure, np.isin(range(n), data.observed)):
        if comparison.freedom >= 1:
            traits = [comparison.trait_scores(design.contrasts[k].values) for k in positions]
            models.append((comparison, positions, standardise(np.column_stack(traits), Pearson())))
    r = np.full((p, count), np.nan)
    for part in runs(n, p):
        block = data.block(part)
        for comparison, positions, scores in models:
            variables = standardise(comparison.adjusted(block), Pearson())
            r[part, positions] = correlate(variables, scores, LEAST_SAMPLES)[0]
    return r
