"""Test whether each cluster holds together in other samples, against random sets of variables."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.analysis.hubs import ranked_members
from gpucore.analysis.naming import column_names, named_clustering
from gpucore.analysis.profiles import cluster_profiles
from gpucore.analysis.significance import ADJUSTMENTS, adjusted
from gpucore.backends.scores import standardise
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.matching import matched_columns
from gpucore.data.inputs.parameters import check_choice, check_integer, generator
from gpucore.data.measures import Measure
from gpucore.data.preparation import prepare
from gpucore.exceptions import ParameterError, warn
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Message, Parameter
from gpucore.runtime.progress import progress
from gpucore.runtime.threads import serial_blas
from gpucore.values.clustering import Clustering

N_PERMUTATIONS = 999
MAX_WIDTH = 1024  # more samples are folded into this many sums for the permutations
_LEAST = 3  # members of a cluster, and samples, that a test needs
_BLOCK_VALUES = 1 << 21
_TIE = 1e-5  # the permutations are in float32, and a draw of the same members must count


class Cohort(NamedTuple):
    """Other samples of some of a clustering's variables."""

    block: Callable[[Any], Floats]
    shared: Ids  # the variable that each column holds
    n_samples: int


class _Module(NamedTuple):
    cluster: int
    rows: Any  # of the scores
    signs: Any
    degrees: Any  # in the first cohort, centred and of length 1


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
    sets of as many variables, drawn from all those that vary in `other`.

    Parameters
    ----------
    model, X
        As in `eigengenes`.
    other : array, frame or sparse matrix
        The second cohort. If its columns have names, it may lack variables or have more.
    covariates, normalize
        How to prepare `other`, as in `CoreModules`. It need not be of the same kind as X.
    n_permutations : int, default=999
        The least p-value is 1 / (n_permutations + 1).
    adjust : {"fdr", "bonferroni"}, default="fdr"
    random_state : int, Generator or None, default=0

    Returns
    -------
    DataFrame
        A row for each `cluster`: `n_variables` that vary in `other`; `density` with `z_density`,
        `p_value` and `p_adjusted`; and `connectivity` with `z_connectivity` and `p_connectivity`.
        The tests are one-sided. A cluster with under 3 such variables has NaN.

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
    ranked = list(ranked_members(clustering, data, cluster_profiles(clustering, data)))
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
            Parameter("other"), f" has {len(shared)} of the {len(names):,} variables. It has names "
            f"such as {given.tolist()[0]!r}, and the first cohort has {names.tolist()[0]!r}.",
        )  # fmt: skip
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
    return Cohort(prepare(table, normalize, covariates, clustering.measure).block, shared, n)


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
    measure, count = clustering.measure, clustering.n_clusters
    scores, columns = _pool(cohort, measure, rng)
    row_of = np.full(len(clustering.labels), -1)
    row_of[cohort.shared[columns]] = np.arange(len(columns))
    sizes, exact, modules = np.zeros(count, np.int64), np.full((count, 2), np.nan), []
    for cluster, (nodes, membership) in enumerate(ranked):
        is_kept = row_of[nodes] >= 0
        nodes, sizes[cluster] = nodes[is_kept], is_kept.sum()
        if len(nodes) < _LEAST:
            continue
        signs = np.where((membership[is_kept] < 0) & (not measure.signed), -1, 1).astype(np.float32)
        degrees = _degrees(standardise(data.block(nodes), measure).scores[None], signs)
        modules.append(module := _Module(cluster, row_of[nodes], signs, _unit(degrees)[0]))
        members = standardise(cohort.block(columns[module.rows]), measure).scores
        exact[cluster] = _statistics(members[None], module)[0]
    if len(modules) < count:
        few = f"{count - len(modules):,} of {count:,} clusters have under {_LEAST} variables that "
        warn(Message(few, "vary in ", Parameter("other"), ", and are not tested."))

    z, p_values = np.full((2, count, 2), np.nan)
    for module, null in zip(modules, _null(scores, modules, n_permutations, rng), strict=True):
        seen = _statistics(scores[None, module.rows], module)[0]
        spread = null.std(axis=0, ddof=1)
        z[module.cluster] = (seen - null.mean(axis=0)) / np.where(spread > _TIE, spread, np.nan)
        p_values[module.cluster] = (1 + (null >= seen - _TIE).sum(axis=0)) / (1 + n_permutations)
    table = {
        "cluster": clustering.clusters,
        "n_variables": sizes,
        "density": exact[:, 0],
        "z_density": z[:, 0],
        "p_value": p_values[:, 0],
        "p_adjusted": adjusted(p_values[:, 0], adjust),
        "connectivity": exact[:, 1],
        "z_connectivity": z[:, 1],
        "p_connectivity": p_values[:, 1],
    }
    return pd.DataFrame(table)


def _pool(cohort: Cohort, measure: Measure, rng: np.random.Generator) -> tuple[Any, Any]:
    """Return a row of length 1 for each column that varies, and those columns.

    Adding samples up with random signs keeps correlations on average. It treats all variables
    alike, so the permutation test stays exact, at a cost that no longer grows with the samples.
    """
    n, p = cohort.n_samples, len(cohort.shared)
    width, step = min(n, MAX_WIDTH), max(16, _BLOCK_VALUES // n)
    require_memory(8 * p * width, f"Permuting {p:,} variables")
    scores, fold = np.empty((p, width), np.float32), None
    if n > width:
        places = rng.permutation(n) % width, np.arange(n)
        fold = sparse.csr_array((rng.choice([-1.0, 1.0], n), places))
    for start in range(0, p, step):
        block = standardise(cohort.block(slice(start, start + step)), measure).scores
        scores[start : start + step] = block if fold is None else (fold @ block.T).T
    lengths = np.linalg.norm(scores, axis=1)
    scores = scores[columns := np.flatnonzero(lengths)]
    scores /= lengths[columns, None]
    return scores, columns


def _null(scores: Any, modules: list[_Module], count: int, rng: np.random.Generator) -> Floats:
    """Return modules by permutations by statistics. Each module takes the start of one draw."""
    null = np.empty((len(modules), count, 2))
    largest = max((len(module.rows) for module in modules), default=0)
    step = max(1, _BLOCK_VALUES // max(largest * scores.shape[1], 1))
    with serial_blas(), progress("Permutations", count) as advance:
        for start in range(0, count, step):
            size = min(step, count - start)
            drawn = scores[np.array([rng.choice(len(scores), largest, False) for _ in range(size)])]
            for k, module in enumerate(modules):
                null[k, start : start + size] = _statistics(drawn[:, : len(module.rows)], module)
            advance(size)
    return null


def _statistics(sets: Any, module: _Module) -> Floats:
    """Return density and connectivity, for scores that are sets by members by samples."""
    degrees = _degrees(sets, module.signs)
    density = degrees.mean(axis=1) / (sets.shape[1] - 1)
    return np.column_stack([density, _unit(degrees) @ module.degrees])


def _degrees(sets: Any, signs: Any) -> Floats:
    """Sum each member's correlations with the others through the sum of all, in linear time."""
    return (sets @ (signs @ sets)[:, :, None])[:, :, 0] * signs - 1.0


def _unit(rows: Floats) -> Floats:
    """Centre rows and scale them to length 1; a row that is level to rounding becomes 0."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.where(lengths > _TIE, lengths, np.inf)
