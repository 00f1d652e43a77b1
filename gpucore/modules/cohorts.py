"""Keep what holds in every cohort."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gpucore.backends import get_backend
from gpucore.backends.interface import Clusters
from gpucore.backends.unit_columns import HeldColumns
from gpucore.core.source import Source
from gpucore.data.inputs.anndata import obs_covariates
from gpucore.data.inputs.annotations import as_category, matched_rows, one_column
from gpucore.data.inputs.matrices import spaced
from gpucore.data.inputs.tables import row_names
from gpucore.data.measures.null import chance_level
from gpucore.exceptions import ParameterError
from gpucore.modules.factors import Factors, estimate_factors
from gpucore.modules.growth import LEAST_R
from gpucore.runtime.dtypes import Flags, Ids
from gpucore.runtime.messages import Parameter

LEAST_SAMPLES = 4  # of a cohort; fewer cannot bear out any correlation
_MOST_SAMPLES = 4096  # of a cohort that are read: they give r to within 0.03
_TAIL = 0.05  # the chance that an unrelated variable passes in one cohort
_LEAST_SHARE = 0.6  # of a group's highest mean loading; its correlations have then lost two thirds


def with_cohorts(X: Any, covariates: Any, cohorts: Any) -> Any:
    """Return the covariates with the cohorts as their last column, so that their means go too."""
    covariates = obs_covariates(X, covariates)
    if cohorts is None or covariates is False:
        return covariates
    samples, n = row_names(X)
    column = matched_rows(obs_covariates(X, cohorts, "cohorts"), samples, n, "cohorts")
    column = as_category(one_column(column, "cohorts")).to_frame("cohort")
    if covariates is None:
        return column
    frame = matched_rows(covariates, samples, n, "covariates")
    return frame.drop(columns="cohort", errors="ignore").assign(cohort=column["cohort"].array)


def cohort_codes(source: Source) -> Ids:
    """Number the cohorts of the samples, which `with_cohorts` has put among the covariates."""
    assert source.dataset.covariates is not None
    codes = pd.factorize(source.dataset.covariates.iloc[:, -1])[0].astype(np.int32)
    if (smallest := np.bincount(codes).min()) < LEAST_SAMPLES:
        raise ParameterError(
            Parameter("cohorts"),
            f" has a cohort of {smallest} sample(s), and each needs {LEAST_SAMPLES}. Leave it "
            "out, or pass the column among the ",
            Parameter("covariates"),
            " to remove its mean alone.",
        )
    return codes


def factors_by_cohort(source: Source, labels: Ids, cohorts: Ids) -> Iterator[tuple[Factors, int]]:
    """Yield the groups' factors within each cohort, and the number of samples behind them."""
    measure, backend = source.unit.measure, get_backend("cpu", source.backend.n_threads)
    members = np.flatnonzero(labels >= 0).astype(np.int32)
    for cohort in range(cohorts.max() + 1):
        rows = np.flatnonzero(cohorts == cohort)
        values = source.dataset.block(members, rows[spaced(len(rows), _MOST_SAMPLES)])
        unit = HeldColumns(backend, backend.columns(values, measure), measure)
        factors = estimate_factors(unit, labels[members], rounds=1)
        yield factors._replace(groups=Clusters.of(labels)), len(values)


def holds_in_every_cohort(source: Source, labels: Ids, cohorts: Ids) -> Flags:
    """Mark the members that follow the rest of their group within each cohort.

    A group does not hold at all if under half of its members do so, or if it is far weaker in one
    cohort than in another.
    """
    holds, groups = labels >= 0, Clusters.of(labels)
    if not holds.any():
        return holds
    tail = 2 * _TAIL if source.unit.measure.signed else _TAIL  # `chance_level` counts both tails
    strengths = []
    for factors, n_samples in factors_by_cohort(source, labels, cohorts):
        level = max(chance_level(n_samples, tail), LEAST_R)
        holds[groups.members] &= factors.loadings >= level
        strengths.append(groups.totals(factors.loadings))
    is_even = np.min(strengths, axis=0) >= _LEAST_SHARE * np.max(strengths, axis=0)
    has_majority = groups.totals(holds[groups.members].astype(np.float64)) >= groups.sizes / 2
    holds[groups.members] &= (is_even & has_majority)[groups.owners]
    return holds
