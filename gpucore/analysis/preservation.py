"""Test whether each cluster holds together in other samples, against random sets of variables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.analysis.density import (
    BLOCK_VALUES,
    Module,
    centred_unit,
    degrees,
    permutation_tests,
    statistics,
    weakening_test,
)
from gpucore.analysis.enrichment import could_join
from gpucore.analysis.hubs import ranked_members
from gpucore.analysis.multiple_testing import ADJUSTMENTS, SIGNIFICANT, adjusted
from gpucore.analysis.naming import column_names, named_clustering
from gpucore.analysis.profiles import cluster_profiles
from gpucore.analysis.zsummary import z_summaries
from gpucore.backends.scores import standardise
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.matching import matched_columns
from gpucore.data.inputs.parameters import check_choice, check_integer, generator
from gpucore.data.preparation import prepare
from gpucore.exceptions import ParameterError, warn
from gpucore.runtime.dtypes import Floats, Ids, Integers
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Message, Parameter
from gpucore.runtime.progress import progress
from gpucore.runtime.threads import serial_blas
from gpucore.values.clustering import Clustering

N_PERMUTATIONS = 999
MAX_WIDTH = 1024  # more samples are folded into as many sums, which adds noise of 0.03 to an r
_LEAST = 3  # with only two members, or two samples, every correlation is alike
_FIGURES = [
    *("density_reference", "density", "z_density", "p_value", "p_adjusted"),
    *("connectivity", "z_connectivity", "p_connectivity"),
    *("z_summary", "p_weakened", "p_weakened_adjusted"),
]


class Cohort(NamedTuple):
    """Other samples of some of a clustering's variables."""

    data: Dataset
    shared: Integers  # the variable that each column holds


def module_preservation(
    model: Any,
    X: Any,
    other: Any,
    *,
    covariates: Any = None,
    normalize: str = "auto",
    n_permutations: int = N_PERMUTATIONS,
    adjust: str = "fdr",
    random_state: Any = 0,
) -> pd.DataFrame:
    """Test whether each cluster's members still correlate in a second cohort.

    Members keep the signs that they have in X. A cluster's *density* is their mean correlation in
    `other`. Its *connectivity* is the correlation, between the cohorts, of each member's summed
    correlation with the rest, so it is high if the hubs stay hubs. Both are compared with random
    sets of as many variables, drawn from those that the fit did not set aside and that vary in
    `other`. A cluster has *weakened* if its density is significantly under 3/4 of that in X.

    Parameters
    ----------
    model, X
        As in `eigengenes`.
    other : array, frame or sparse matrix
        The second cohort. If its columns have names, it may lack variables or have more.
    covariates, normalize
        How to prepare `other`, as in `CoreModules`. It need not be of the same kind as X.
    n_permutations : int, default=999
        The random sets that every cluster meets. More are drawn for one whose adjusted p-value
        would otherwise stay high for want of them.
    adjust : {"fdr", "bonferroni"}, default="fdr"
    random_state : int, Generator or None, default=0

    Returns
    -------
    DataFrame
        A row for each `cluster`: `n_variables` that vary in `other`; `density_reference` in X;
        `density` with `z_density`, `p_value` and `p_adjusted`; `connectivity` with `z_connectivity`
        and `p_connectivity`; WGCNA's `z_summary`; `p_weakened`, `p_weakened_adjusted` and
        `weakened`; and a `verdict` of "preserved", "weakened" or "not preserved". The tests are
        one-sided. A cluster with under 3 such variables has NaN.

    Examples
    --------
    >>> from gpucore.datasets import make_modules
    >>> X, labels = make_modules(80, 400)[:2]
    >>> bool((module_preservation(labels, X[:40], X[40:])["p_adjusted"] < 0.01).all())
    True
    """
    n_permutations = check_integer("n_permutations", n_permutations, 2)
    check_choice("adjust", adjust, ADJUSTMENTS)
    clustering, rng = named_clustering(model, X), generator(random_state)
    data, cohort = clustering.align(X), second_cohort(clustering, other, normalize, covariates)
    ranked = ranked_members(clustering, data, cluster_profiles(clustering, data))
    return data.returned(
        preservation_tests(clustering, data, ranked, cohort, rng, n_permutations, adjust)
    )


def shared_variables(names: pd.Index | None, other: Any) -> Any:
    """Return the positions of the variables that `other` has too, or None if either lacks names."""
    if names is None or (given := column_names(other)) is None:
        return None
    shared = np.flatnonzero(names.isin(given))
    if len(shared) < min(_LEAST, len(names)):
        raise ParameterError(
            Parameter("other"),
            f" has {len(shared)} of the {len(names):,} variables. It has names such as "
            f"{given.tolist()[0]!r}, and the first cohort has {names.tolist()[0]!r}.",
        )
    return shared


def second_cohort(
    clustering: Clustering, other: Any, normalize: str = "auto", covariates: Any = None
) -> Cohort:
    """Match `other` to the clustering, and prepare it on its own terms."""
    names, count = clustering.names, len(clustering.labels)
    if names is None or (shared := shared_variables(names, other)) is None:
        shared = np.arange(count)
    elif len(shared) < count:
        names = names[shared]
    table = matched_columns(other, names, len(shared), clustering.axis or "columns")
    if (n := table.values.shape[0]) < _LEAST:
        raise ParameterError(Parameter("other"), f" has {n} sample(s), and a test needs {_LEAST}.")
    measure, model = clustering.measure, clustering.preparation
    if model is not None and measure == model.final_measure:
        measure = model.measure  # a fit with covariates took ranks or weights while it prepared X
    return Cohort(prepare(table, normalize, covariates, measure), shared)


def preservation_tests(
    clustering: Clustering,
    data: Dataset,
    ranked: list[tuple[Ids, Floats]],
    cohort: Cohort,
    rng: np.random.Generator,
    n_permutations: int = N_PERMUTATIONS,
    adjust: str = "fdr",
) -> pd.DataFrame:
    """Return the table of `module_preservation`."""
    signed, count = clustering.measure.signed, clustering.n_clusters
    candidates = np.flatnonzero(could_join(clustering, data)[cohort.shared])
    pool, columns = _pool(cohort.data, candidates, rng)
    row_of = np.full(len(clustering.labels), -1)
    row_of[cohort.shared[columns]] = np.arange(len(columns))
    sizes = np.array([np.count_nonzero(row_of[nodes] >= 0) for nodes, _ in ranked], np.int64)
    tested = np.flatnonzero(sizes >= _LEAST)
    modules, figures = [], {}
    with serial_blas(), progress("Preservation", len(tested)) as advance:
        for size in np.unique(sizes[tested]):
            alike, members = np.flatnonzero(sizes == size), []
            for cluster in alike:
                nodes, membership = ranked[cluster]
                is_shared = row_of[nodes] >= 0
                rows = row_of[nodes[is_shared]]
                is_mirrored = (membership[is_shared] < 0) & (not signed)
                signs = np.where(is_mirrored, np.float32(-1), np.float32(1))
                first, second = _scores(data, nodes[is_shared]), _scores(cohort.data, columns[rows])
                modules.append(Module(rows, signs, centred_unit(degrees(first[None], signs))[0]))
                figures[cluster] = _compared(first, second, modules[-1])
                members.append((first, rows))
            summaries = z_summaries(members, pool, signed, rng)
            for cluster, summary in zip(alike, summaries, strict=True):
                figures[cluster]["z_summary"] = summary
            advance(len(alike))
    table = pd.DataFrame.from_dict(figures, orient="index")
    if modules:
        z, p_values = permutation_tests(pool, modules, n_permutations, adjust, rng)
        table[["z_density", "z_connectivity"]] = z
        table[["p_value", "p_connectivity"]] = p_values
    if len(modules) < count:
        few = f"{count - len(modules):,} of {count:,} clusters have under {_LEAST} variables that "
        warn(Message(few, "vary in ", Parameter("other"), ", and are not tested."))
    table = table.reindex(index=range(count), columns=_FIGURES).astype(np.float64)
    table.insert(0, "cluster", clustering.clusters)
    table.insert(1, "n_variables", sizes)
    return _with_verdicts(table, adjust)


def _compared(first: Floats, second: Floats, module: Module) -> dict[str, float]:
    """Return the figures that need no random sets, from the members' scores in each cohort."""
    reference = statistics(first[None], module)[0, 0]
    density, connectivity = statistics(second[None], module)[0]
    n_samples = first.shape[1], second.shape[1]
    return {
        "density_reference": reference,
        "density": density,
        "connectivity": connectivity,
        "p_weakened": weakening_test(np.array([reference, density]), n_samples, len(first)),
    }


def _with_verdicts(table: pd.DataFrame, adjust: str) -> pd.DataFrame:
    table["p_adjusted"] = adjusted(table["p_value"].to_numpy(), adjust)
    table["p_weakened_adjusted"] = adjusted(table["p_weakened"].to_numpy(), adjust)
    table["weakened"] = table["p_weakened_adjusted"] < SIGNIFICANT
    verdicts = pd.Series("preserved", table.index, object).mask(table["weakened"], "weakened")
    verdicts = verdicts.mask(table["p_adjusted"] >= SIGNIFICANT, "not preserved")
    return table.assign(verdict=verdicts.where(table["p_value"].notna(), None))


def _scores(data: Dataset, columns: Any) -> Floats:
    """Return a row of length 1 for each column, over the samples that have any of them."""
    found = standardise(data.block(columns), data.measure)
    return found.scores[:, found.seen.any(axis=0)]


def _pool(data: Dataset, candidates: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    """Return a row of length 1 for each of these columns that varies, and those columns.

    Adding samples up with random signs keeps correlations on average. It treats all variables
    alike, so the permutation test stays exact, at a cost that no longer grows with the samples.
    """
    n, p = data.shape[0], len(candidates)
    width, step = min(n, MAX_WIDTH), max(16, BLOCK_VALUES // n)
    require_memory(8 * p * width, f"Permuting {p:,} variables")
    scores, fold = np.empty((p, width), np.float32), None
    if n > width:
        places = rng.permutation(n) % width, np.arange(n)
        fold = sparse.csr_array((rng.choice([-1.0, 1.0], n), places))
    for start in range(0, p, step):
        block = standardise(data.block(candidates[start : start + step]), data.measure).scores
        scores[start : start + step] = block if fold is None else (fold @ block.T).T
    lengths = np.linalg.norm(scores, axis=1)
    varies = lengths > 0
    scores = scores[varies]
    scores /= lengths[varies, None]
    return scores, candidates[varies]
