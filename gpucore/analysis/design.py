"""Decide how each trait is tested. This needs no expression data, so it can come before a fit."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from gpucore.data.inputs.annotations import (
    design_matrix,
    indicators,
    listed,
    matched_rows,
    typed,
    warn_of_absent,
)
from gpucore.exceptions import ParameterError, warn
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Message, Parameter

LEAST_SAMPLES = 3  # leaves a t test one degree of freedom
_NOTHING = 1e-10  # as a share of a sum of squares
_LITTLE = 0.1  # of a trait's variance: the usual limit of 10 on the variance inflation factor


class Contrast(NamedTuple):
    """One trait as numbers: a numeric column, or one level of a category against the others."""

    name: Any
    column: Any
    values: Floats  # NaN for a sample that is left out
    is_within: bool  # it is compared inside each group, and not between the groups' means


class Design(NamedTuple):
    """The tests to make. Everything has a row for each sample."""

    traits: pd.DataFrame  # numbers and categories
    contrasts: list[Contrast]
    covariates: pd.DataFrame  # as `design_matrix` gives them
    groups: Any  # codes, or None

    def reduced(
        self, contrast: Contrast, rows: Any, others: Floats, transform: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats, Floats]:
        """Return the trait, the covariates and `others` as they are compared, on these rows.

        A row is a sample, a group's mean, or a sample's departure from its group's mean, scaled
        so that each group counts once.
        """
        block = np.column_stack([contrast.values, self.covariates.to_numpy(float), others])[rows]
        if self.groups is None:
            block = transform(block)
        elif contrast.is_within:
            block = transform(block)
            by_group = pd.DataFrame(block).groupby(self.groups[rows])
            sizes = np.bincount(self.groups[rows])[self.groups[rows], None]
            departures = (block - by_group.transform("mean").to_numpy()) / np.sqrt(sizes)
            block = departures * (by_group.max() > by_group.min()).any().to_numpy()
        else:
            block = transform(pd.DataFrame(block).groupby(self.groups[rows]).mean().to_numpy())
        width = 1 + self.covariates.shape[1]
        return block[:, :1], block[:, 1:width], block[:, width:]


def study_design(
    traits: Any,
    covariates: Any,
    groups: Any,
    samples: pd.Index | None,
    n: int,
    removed: pd.DataFrame | None = None,
) -> Design:
    """Read the arguments of `trait_associations`, and warn of what cannot be tested.

    `removed` holds the covariates of the fit, in the order of the samples.
    """
    table = _rows(traits, samples, n, "traits")
    given = _columns(covariates, table, samples, "covariates")
    if removed is not None:
        is_new = [not isinstance(name, str) or name not in given for name in removed]
        given = pd.concat([given, removed.loc[:, is_new].set_axis(given.index)], axis=1)
    grouping = _columns(groups, table, samples, "groups")
    if grouping.shape[1] > 1:
        raise ParameterError(Parameter("groups"), f" must be one column, not {grouping.shape[1]}.")
    named = [name for name in (*given, *grouping) if isinstance(name, str)]
    table = _testable(table.loc[:, ~table.columns.isin(named)])
    matrix, codes = design_matrix(given), _group_codes(grouping)
    is_left_out = matrix.isna().any(axis=1).to_numpy() | (False if codes is None else codes < 0)
    contrasts = []
    for name, column, values in _encoded(table):
        values = np.where(is_left_out, np.nan, values)
        contrasts.append(Contrast(name, column, values, _varies_within(values, codes)))
    if not contrasts:
        beside = f", beside the covariates and groups {listed(named)}" * bool(named)
        raise ParameterError(Parameter("traits"), f" has no column that can be tested{beside}.")
    design = Design(table, contrasts, matrix, codes)
    if matrix.shape[1]:
        _check_confounding(design)
    return design


def is_identifier(column: pd.Series) -> bool:
    """Tell whether a typed column names the samples, and so does not group them."""
    return column.dtype.kind != "f" and column.nunique() > max(2, column.count() // 2)


def residuals(values: Floats, covariates: Floats) -> tuple[Floats, int]:
    """Return what least squares on a constant and the covariates leaves, and the covariates' rank.

    A column of which only rounding errors are left is 0.
    """
    centred, varying = values - values.mean(axis=0), covariates[:, np.ptp(covariates, axis=0) > 0]
    if not varying.shape[1]:
        return centred, 0
    basis = linalg.orth((varying - varying.mean(axis=0)) / varying.std(axis=0), rcond=1e-8)
    left = centred - basis @ (basis.T @ centred)
    return left * ((left**2).sum(axis=0) > _NOTHING * (centred**2).sum(axis=0)), basis.shape[1]


def _rows(table: Any, samples: pd.Index | None, n: int, name: str) -> pd.DataFrame:
    frame = matched_rows(table, samples, n, name)
    warn_of_absent(table, samples, name)
    return frame


def _columns(given: Any, traits: pd.DataFrame, samples: pd.Index | None, name: str) -> pd.DataFrame:
    """Read an argument that holds values for the samples, or else names columns of the traits."""
    headings = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(headings, list | tuple) or (
        len(headings) == len(traits) and not pd.Index(headings).isin(traits.columns).all()
    ):
        return _rows(given, samples, len(traits), name)
    for heading in headings:
        if heading not in traits:
            raise ParameterError(
                Parameter(name),
                f" names {heading!r}, but the traits have only {listed(traits, 30)}.",
            )
    return traits[list(dict.fromkeys(headings))]


def _group_codes(grouping: pd.DataFrame) -> Any:
    if not grouping.shape[1]:
        return None
    codes, levels = pd.factorize(grouping.iloc[:, 0])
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
            f"These traits are left out, as most of their values differ and are not numbers: "
            f"{listed(identifiers)}."
        )
    return pd.concat(kept, axis=1)


def _encoded(table: pd.DataFrame) -> Iterator[tuple[Any, Any, Floats]]:
    for name, column in table.items():
        if column.dtype.kind == "f":
            yield name, name, column.to_numpy()
            continue
        levels, values = column.cat.categories, indicators(column)
        for code in range(len(levels) == 2, len(levels)):
            yield f"{name}={levels[code]}", name, values[:, code]


def _varies_within(values: Floats, groups: Any) -> bool:
    """Tell whether most of a trait's variance lies inside the groups."""
    if groups is None:
        return False
    column = pd.Series(values)
    return bool(2 * (column - column.groupby(groups).transform("mean")).var() > column.var())


def _check_confounding(design: Design) -> None:
    """Name the traits that the covariates explain, and the covariate that does it."""
    found: dict[tuple[bool, tuple[Any, ...]], list[Any]] = {}
    no_others, n_testable = np.empty((len(design.traits), 0)), 0
    for contrast in design.contrasts:
        rows = np.flatnonzero(~np.isnan(contrast.values))
        if len(rows) < LEAST_SAMPLES or not np.ptp(contrast.values[rows]):
            continue
        trait, covariates, _ = design.reduced(contrast, rows, no_others, lambda block: block)
        left = _share_left(trait, covariates)
        n_testable += left > 0
        if left < _LITTLE:
            causes = _causes(trait, covariates, design.covariates.columns, _LITTLE * (left > 0))
            found.setdefault((not left, causes), []).append(contrast.name)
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
        if not n_testable:
            raise ParameterError(problem)
        warn(problem)


def _causes(trait: Floats, covariates: Floats, names: pd.Index, limit: float) -> tuple[Any, ...]:
    """Return the first covariate that alone leaves at most `limit` of the trait, or else all."""
    for name in names.unique():
        if _share_left(trait, covariates[:, names == name]) <= limit:
            return (name,)
    return tuple(names.unique())


def _share_left(trait: Floats, covariates: Floats) -> float:
    return float(residuals(trait, covariates)[0].var() / trait.var()) if trait.var() else 1.0
