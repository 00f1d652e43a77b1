"""Score any samples on the fitted modules, each sample by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.backends.components import Component, Members
from gpucore.backends.scores import Scores, transformed
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.matching import positions, require_finite, select_named
from gpucore.data.inputs.matrices import canonical_csc
from gpucore.data.inputs.tables import Table, as_table
from gpucore.data.preparation import Recipe, Replay
from gpucore.data.preparation.matrices import dense, runs
from gpucore.exceptions import ExcludedVariablesWarning, warn
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import serial_blas

KNOTS = 512  # of the curve that stands for a variable's ranks or biweights


class Loadings(NamedTuple):
    """Arrays with a row for each member of some modules, then a value for each module."""

    members: Ids
    loadings: Floats
    centre: Floats  # (x - centre) * slope has variance 1
    slope: Floats
    knots: Floats  # members x 2 x knots: ascending values, and their transforms
    shift: Floats
    spread: Floats

    @classmethod
    def join(cls, parts: Sequence["Loadings"]) -> "Loadings":
        nothing = cls._make([np.empty(0, np.int32), *np.empty((6, 0))])
        return cls(*map(np.concatenate, zip(*parts or [nothing], strict=True)))


class LoadingsMaker:
    """Records how a fit standardised and weighed each member."""

    def __init__(self, values: Any, recipe: Recipe) -> None:
        self._values, self._recipe, self._is_adjusted = values, recipe, recipe.mixing is not None
        if not recipe.measure.is_linear:
            self._factors = recipe.factors(Table(values))

    def loadings(self, members: Members, component: Component) -> Loadings:
        parts = [self._scales(*each) for each in zip(members.runs, members, strict=True)]
        nodes, *scales = map(np.concatenate, zip(*parts, strict=True))
        by_module = np.array([[component.shift], [component.spread]])
        return Loadings._make([nodes, component.loadings, *scales, *by_module])

    def _scales(self, nodes: Ids, block: Scores) -> tuple[Ids, Floats, Floats, Floats]:
        values, knots = block.values, np.empty((len(nodes), 2, 0))
        if not self._recipe.measure.is_linear:
            given = dense(self._recipe.normalised(self._values[:, nodes], self._factors))
            images = transformed(given, self._recipe.measure)
            values, knots = values if self._is_adjusted else images, _knots(given, images)
        # Scores are a line in the values, so the two extremes give it.
        own, low, high = np.arange(len(nodes)), block.scores.argmin(1), block.scores.argmax(1)
        top = values[high, own].astype(np.float64)
        slope = (block.scores[own, high] - block.scores[own, low]) / (top - values[low, own])
        centre = top - block.scores[own, high] / slope
        return nodes, centre, slope * np.sqrt(np.count_nonzero(block.seen, axis=1)), knots


@dataclass(frozen=True)
class Scorer:
    """All that `CoreModules.transform` needs."""

    recipe: Recipe
    names: pd.Index | None
    labels: Ids
    fitted: Loadings

    def scores(self, X: Any, covariates: Any) -> Floats:
        """Return samples by modules, with NaN where a sample has no member of a module."""
        table, present = self._matched(X)
        fitted, n = self.fitted, table.values.shape[0]
        place = np.full(len(self.labels), -1)
        place[present] = np.arange(len(present))
        found = np.flatnonzero(place[fitted.members] >= 0)
        total, weight = np.zeros((2, len(fitted.shift), n))
        with serial_blas():
            replay = Replay(self.recipe, table, present, covariates)
            for part in runs(n, len(found)):
                own = found[part]
                nodes = fitted.members[own]
                block = dense(replay.normalised(table.values[:, place[nodes]]))
                if fitted.knots.shape[-1]:
                    _interpolate(block, fitted.knots[own])
                block = (replay.adjusted(block, nodes) - fitted.centre[own]) * fitted.slope[own]
                entries = fitted.loadings[own], (self.labels[nodes], np.arange(len(own)))
                loadings = sparse.csr_array(entries, (len(total), len(own)))
                total += loadings @ np.nan_to_num(block.T)
                weight += abs(loadings) @ (block == block).T
        with np.errstate(invalid="ignore"):
            return ((total / weight).T - fitted.shift) / fitted.spread

    def _matched(self, X: Any) -> tuple[Table, Ids]:
        """Return the fitted variables that X has, in their order, and their ids."""
        names, count = self.names, len(self.labels)
        table = as_table(select_named(X, names))
        values, present = to_host(table.values), np.arange(count, dtype=np.int32)
        values = canonical_csc(values) if sparse.issparse(values) else values
        if names is not None and table.variables is not None and not names.equals(table.variables):
            given = positions(names, table.variables, allow_absent=True)
            present = present[given >= 0]
            self._report_absent(names[(given < 0) & (self.labels >= 0)], len(present))
            values, names = values[:, given[present]], names[present]
        elif values.shape[1] != count:
            raise ValueError(
                f"X has {values.shape[1]} features, but CoreModules is expecting {count} features "
                "as input. With named columns on both sides, some may be missing."
            )
        require_finite(table := Table(values, names, table.samples))
        return table, present

    def _report_absent(self, absent: pd.Index, n_present: int) -> None:
        if not n_present and not len(absent):
            raise ValueError("X has none of the fitted variables.")
        if len(absent):
            count = len(self.fitted.members)
            said = f"X lacks {len(absent):,} of the modules' {count:,} members, such as "
            said += f"{absent.tolist()[0]!r}."
            if 2 * len(absent) > count:
                raise ValueError(f"{said} Check that its columns are named as in the fit.")
            warn(f"{said} Each module is scored on the others.", ExcludedVariablesWarning)


def _knots(values: Floats, images: Floats) -> Floats:
    """Take evenly spaced order statistics of each column, which are all of them if they are few."""
    last = np.sum(values == values, axis=0) - 1
    places = np.linspace(0, last, min(len(values), KNOTS)).round().astype(np.intp)
    rows = np.take_along_axis(np.argsort(values, axis=0), places, axis=0)
    return np.stack([np.take_along_axis(each, rows, axis=0).T for each in (values, images)], axis=1)


@jit
def _interpolate(block: Floats, knots: Floats) -> None:
    for j in range(block.shape[1]):
        block[:, j] = np.interp(block[:, j], knots[j, 0], knots[j, 1])
