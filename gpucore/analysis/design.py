"""Decide how each trait is tested. This needs no expression data, so it can come before a fit."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.analysis.comparison import Comparison
from gpucore.data.inputs.annotations import (
    as_category,
    listed,
    matched_rows,
    one_column,
    typed,
    typed_covariate,
    warn_of_absent,
)
from gpucore.data.measures import Measure, Pearson
from gpucore.exceptions import ParameterError, warn
from gpucore.runtime.dtypes import Flags, Floats
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Message, Parameter

LEAST_SAMPLES = 3  # leaves a t test one degree of freedom
_MOST_LEVELS = 1000  # each level is a test of every cluster, and more are names, not conditions
_LITTLE = 0.1  # of a trait's variance: the usual limit of 10 on the variance inflation factor


class Contrast(NamedTuple):
    """One trait as numbers: a numeric column, or one level of a category against the others."""

    name: Any
    column: Any
    values: Floats  # NaN for a sample that is left out
    is_within: bool  # it is compared inside each group, and not between the groups' means
    subset: Any = None  # the level of `within` to which it is confined


class Design(NamedTuple):
    """The tests to make. Everything has a row for each sample."""

    traits: pd.DataFrame  # numbers and categories
    contrasts: list[Contrast]
    covariates: pd.DataFrame  # numbers and categories
    groups: Any  # codes, or None

    def comparisons(
        self, measure: Measure, is_known: Flags | bool = True
    ) -> Iterator[tuple[Comparison, list[int]]]:
        """Yield each linear model on the known samples, and the contrasts that share it."""
        sharing = defaultdict(list)
        for position, contrast in enumerate(self.contrasts):
            is_used = ~np.isnan(contrast.values) & is_known
            sharing[is_used.tobytes(), contrast.is_within].append(position)
        for (used, is_within), positions in sharing.items():
            rows = np.flatnonzero(np.frombuffer(used, np.bool_))
            if len(rows):
                yield Comparison(rows, self.covariates, self.groups, is_within, measure), positions


def study_design(
    traits: Any,
    covariates: Any,
    groups: Any,
    samples: pd.Index | None,
    n: int,
    removed: pd.DataFrame | None = None,
    within: Any = None,
) -> Design:
    """Read the arguments of `trait_associations`, and warn of what cannot be tested.

    `removed` holds the covariates of the fit, in the order of the samples.
    """
    table = _rows(traits, samples, n, "traits")
    adjusted = _covariates(_columns(covariates, table, samples, "covariates"), removed)
    grouping = _columns(groups, table, samples, "groups")
    dividing = _columns(within, table, samples, "within")
    codes = _group_codes(grouping)
    named = [name for name in (*adjusted, *grouping, *dividing) if isinstance(name, str)]
    table = _testable(table.loc[:, ~table.columns.isin(named)])

    is_left_out = adjusted.isna().any(axis=1).to_numpy()
    if codes is not None:
        is_left_out = is_left_out | (codes < 0)
    contrasts = []
    for name, column, values in _encoded(table):
        values = np.where(is_left_out, np.nan, values)
        contrasts.append(Contrast(name, column, values, _varies_within(values, codes)))
    if dividing.shape[1]:
        contrasts = _in_each_subset(contrasts, subsets(dividing), codes)
    if not contrasts:
        beside = f", beside the covariates and groups {listed(named)}" if named else ""
        raise ParameterError(Parameter("traits"), f" has no column that can be tested{beside}.")
    design = Design(table, contrasts, adjusted, codes)
    if adjusted.shape[1]:
        _check_confounding(design)
    return design


def is_identifier(column: pd.Series) -> bool:
    """Tell whether a typed column names the samples, and so does not group them."""
    in_pairs = max(2, column.count() // 2)  # with more levels, some have only one sample
    return column.dtype.kind != "f" and column.nunique() > min(in_pairs, _MOST_LEVELS)


def subsets(within: pd.DataFrame) -> pd.Series:
    """Read the argument `within` as categories, such as cell types."""
    kinds = as_category(one_column(within, "within"))
    if is_identifier(kinds) or not kinds.count():
        raise ParameterError(
            Parameter("within"),
            f" has {kinds.nunique():,} values, and must divide the samples into a few kinds.",
        )
    return kinds


def _rows(table: Any, samples: pd.Index | None, n: int, name: str) -> pd.DataFrame:
    if isinstance(table, str):
        raise ParameterError(
            Parameter(name), f" names {table!r}, which is no column of an AnnData object's obs."
        )
    frame = matched_rows(table, samples, n, name)
    warn_of_absent(table, samples, name)
    return frame


def _columns(given: Any, traits: pd.DataFrame, samples: pd.Index | None, name: str) -> pd.DataFrame:
    """Read an argument that holds values for the samples, or else names columns of the traits."""
    if given is None:
        return traits.iloc[:, :0]
    if isinstance(given, str):
        given = [given]
    if not isinstance(given, list | tuple):
        return _rows(given, samples, len(traits), name)
    is_heading = pd.Index(given).isin(traits.columns)
    if is_heading.all():
        return traits[list(dict.fromkeys(given))]
    if len(given) == len(traits):
        return _rows(given, samples, len(traits), name)
    raise ParameterError(
        Parameter(name),
        f" names {given[is_heading.argmin()]!r}, but the traits have only {listed(traits, 30)}.",
    )


def _covariates(given: pd.DataFrame, removed: pd.DataFrame | None) -> pd.DataFrame:
    """Type the covariates that are given, and add those of the fit."""
    columns = [typed_covariate(name, column).to_frame(name) for name, column in given.items()]
    if removed is not None:
        is_new = [not isinstance(name, str) or name not in given for name in removed]
        columns.append(removed.loc[:, is_new].set_axis(given.index))
    return pd.concat([given.iloc[:, :0], *columns], axis=1)


def _group_codes(grouping: pd.DataFrame) -> Any:
    if not grouping.shape[1]:
        return None
    codes, levels = pd.factorize(as_category(one_column(grouping, "groups")))
    if len(levels) < LEAST_SAMPLES:
        raise ParameterError(
            Parameter("groups"), f" has {len(levels)} group(s), and a test needs {LEAST_SAMPLES}."
        )
    return codes


def _testable(table: pd.DataFrame) -> pd.DataFrame:
    """Type the columns, and leave out identifiers and free text."""
    kept, identifiers = [table.iloc[:, :0]], []
    for name, given in table.items():
        column = typed(name, given)
        if is_identifier(column):
            identifiers.append(name)
        else:
            kept.append(column.to_frame(name))
    if identifiers:
        warn(
            "These traits are left out, as they are not numbers and have too many different "
            f"values to be categories: {listed(identifiers)}."
        )
    return pd.concat(kept, axis=1)


def _encoded(table: pd.DataFrame) -> Iterator[tuple[Any, Any, Floats]]:
    """Yield the name, the column and the values of each contrast."""
    for name, column in table.items():
        if column.dtype.kind == "f":
            yield name, name, column.to_numpy()
            continue
        levels, codes = column.cat.categories, column.cat.codes.to_numpy()
        require_memory(8 * len(codes) * len(levels), f"Testing each level of {name!r}")
        first = 1 if len(levels) == 2 else 0  # of two levels, each mirrors the other
        for code in range(first, len(levels)):
            yield f"{name}={levels[code]}", name, np.where(codes < 0, np.nan, codes == code)


def _in_each_subset(contrasts: list[Contrast], kinds: pd.Series, groups: Any) -> list[Contrast]:
    """Repeat the contrasts for each level, on its samples alone."""
    levels = kinds.cat.categories
    require_memory(8 * len(kinds) * len(levels) * len(contrasts), "Testing within each subset")
    repeated = []
    for contrast, level in product(contrasts, levels):
        values = np.where(kinds == level, contrast.values, np.nan)
        name, is_within = f"{contrast.name} in {level}", _varies_within(values, groups)
        repeated.append(Contrast(name, contrast.column, values, is_within, level))
    return repeated


def _varies_within(values: Floats, groups: Any) -> bool:
    """Tell whether most of a trait's variance lies inside the groups."""
    if groups is None:
        return False
    column = pd.Series(values)
    departures = column - column.groupby(groups).transform("mean")
    return bool(departures.var() > column.var() / 2)


def _check_confounding(design: Design) -> None:
    """Name the traits that the covariates explain, and the covariate that does it."""
    names = design.covariates.columns.unique().tolist()
    unadjusted = _residual_variances(design, [])
    unadjusted[unadjusted == 0] = np.nan  # a constant trait is no covariate's doing
    left = _residual_variances(design, names) / unadjusted
    if not (left < _LITTLE).any():
        return
    alone = {name: _residual_variances(design, [name]) / unadjusted for name in names}
    found = defaultdict(list)
    for position in np.flatnonzero(left < _LITTLE):
        is_whole = left[position] == 0
        limit = 0 if is_whole else _LITTLE
        sufficient = [name for name in names if alone[name][position] <= limit]
        causes = tuple(sufficient[:1] or names)
        found[is_whole, causes].append(design.contrasts[position].name)

    for (is_whole, causes), traits in found.items():
        subject = "The covariate {} is" if len(causes) == 1 else "The covariates {} are"
        subject = subject.format(listed(causes))
        if not is_whole:
            warn(
                f"{subject} nearly confounded with {listed(traits)}, explaining over "
                f"{1 - _LITTLE:.0%} of the variance, so little is left to test."
            )
            continue
        problem = Message(
            f"{subject} confounded with {listed(traits)}: these samples cannot tell their effects "
            "apart, so adjusting leaves nothing to test. Take it out of ",
            Parameter("covariates"),
            " to see the joint effect.",
        )
        if not (left > 0).any():
            raise ParameterError(problem)
        warn(problem)


def _residual_variances(design: Design, covariates: list[Any]) -> Floats:
    """Return the variance that these covariates leave of each contrast."""
    variances = np.zeros(len(design.contrasts))
    adjusted = design._replace(covariates=design.covariates[covariates])
    for comparison, positions in adjusted.comparisons(Pearson()):
        for position in positions:
            trait = comparison.units(design.contrasts[position].values[:, None])
            variances[position] = comparison.residuals(trait).var()
    return variances
