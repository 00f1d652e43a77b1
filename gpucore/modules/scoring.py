"""Score any samples on the fitted modules, each sample by itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.backends import choose_backend
from gpucore.backends.eigengenes import weighted_means
from gpucore.backends.interface import Backend, Clusters
from gpucore.backends.unit_columns import HeldColumns, plain_columns
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.matching import positions, select_named
from gpucore.data.inputs.matrices import along_rows, canonical_csc, dense, stored, with_stored
from gpucore.data.inputs.tables import Table, as_table, require_finite
from gpucore.data.samples.model import SampleModel
from gpucore.exceptions import ExcludedVariablesWarning, ParameterError, warn
from gpucore.modules.loadings import Loadings
from gpucore.runtime.dtypes import Floats, Ids, Integers
from gpucore.runtime.jit import jit
from gpucore.runtime.messages import Parameter
from gpucore.runtime.threads import serial_blas

_BLOCK_VALUES = 1 << 24  # of the members, that are dense at once


@dataclass(frozen=True)
class Scorer:
    """All that `CoreModules.transform` needs."""

    model: SampleModel
    names: pd.Index | None
    labels: Ids
    fitted: Loadings

    def scores(self, X: Any, covariates: Any, n_jobs: int | None) -> Any:
        """Return samples by modules, with NaN where a sample has no member of a module.

        The scores of a dense table on a GPU are computed there, and stay there.
        """
        table, present = self._matched(X)
        backend = choose_backend("auto", table.values, 0, n_jobs)
        model, n = self.model, table.values.shape[0]
        places = np.flatnonzero(np.isin(self.fitted.members, present))  # among the members
        modules = np.unique(self.labels[self.fitted.members[places]])
        scores = backend.xp.full((n, len(self.fitted.shift)), np.nan)
        with serial_blas(), backend.running():
            numbers = self._covariates(table, covariates, len(present) == len(self.labels))
            values = model.with_gaps(table.values)
            factors = model.factors(table._replace(values=values), present)
            values = values[:, present.searchsorted(self.fitted.members[places])]
            stays_sparse = sparse.issparse(values) and not self.fitted.knots.shape[-1]
            step = n if stays_sparse else max(_BLOCK_VALUES // max(len(places), 1), 1)
            for first in range(0, n if len(places) else 0, step):
                rows = slice(first, first + step)
                block = values if stays_sparse else values[rows]
                unit = self._unit(backend, block, places, factors[rows], numbers[rows])
                scores[rows, modules] = self._means(unit, places).T
        return (scores - backend.xp.asarray(self.fitted.shift)) / backend.xp.asarray(
            self.fitted.spread
        )

    def _unit(
        self, backend: Backend, values: Any, places: Integers, factors: Floats, numbers: Floats
    ) -> HeldColumns:
        """Prepare some members' values with the figures of the fit, and hand them to a back end."""
        model, fitted, xp = self.model, self.fitted, backend.xp
        values = model.normalised(values if model.step else to_host(values), factors)
        if fitted.knots.shape[-1]:
            _interpolate(values := dense(values), fitted.knots[places])
        if model.mixing is None or model.trend is None:
            columns = plain_columns(xp, values, fitted.centre[places])
        else:
            weights, design = model.design(factors, numbers)
            values = with_stored(values, stored(values) * along_rows(values, weights))
            columns = plain_columns(xp, values, fitted.centre[places])._replace(
                basis=xp.asarray(np.ascontiguousarray((design @ model.mixing).T)),
                trend=xp.asarray(model.trend[fitted.members[places]]),
            )
        return HeldColumns(backend, columns, model.final_measure)

    def _means(self, unit: HeldColumns, places: Integers) -> Any:
        owners = np.unique(self.labels[self.fitted.members[places]], return_inverse=True)[1]
        loadings = self.fitted.loadings[places]
        weights = loadings * self.fitted.slope[places]
        return weighted_means(unit, Clusters.of(owners), weights, loadings)

    def _covariates(self, table: Table, given: Any, has_all_variables: bool) -> Floats:
        """Return the samples' covariates as columns of numbers; with False, as average ones."""
        known, n = self.model.known, table.values.shape[0]
        if known is None:
            if given is not None and given is not False:
                raise ParameterError("The fit had no ", Parameter("covariates"), " to adjust for.")
            return np.empty((n, 0))
        if given is False:
            return np.zeros((n, known.design(known.frame[:1]).shape[1]))
        if given is None:
            return known.design(known.recalled(table, has_all_variables))
        return known.design(known.read(given, table))

    def _matched(self, X: Any) -> tuple[Table, Ids]:
        """Return the fitted variables that X has, in their order, and their ids."""
        names, count = self.names, len(self.labels)
        table = as_table(select_named(X, names))
        values, present = table.values, np.arange(count, dtype=np.int32)
        values = canonical_csc(values) if sparse.issparse(values) else values
        if names is not None and table.variables is not None and not names.equals(table.variables):
            given = positions(names, table.variables, allow_absent=True)
            present = present[given >= 0]
            self._report_absent(names[(given < 0) & (self.labels >= 0)], len(present))
            values, names = values[:, given[present]], names[present]
        elif values.shape[1] != count:
            raise ParameterError(
                f"X has {values.shape[1]} features, but CoreModules is expecting {count} features "
                "as input. With named columns on both sides, some may be missing."
            )
        require_finite(table := Table(values, names, table.samples))
        return table, present

    def _report_absent(self, absent: pd.Index, n_present: int) -> None:
        if not n_present and not len(absent):
            raise ParameterError("X has none of the fitted variables.")
        if len(absent):
            count = len(self.fitted.members)
            said = f"X lacks {len(absent):,} of the modules' {count:,} members, such as "
            said += f"{absent.tolist()[0]!r}."
            if 2 * len(absent) > count:
                raise ParameterError(f"{said} Check that its columns are named as in the fit.")
            warn(f"{said} Each module is scored on the others.", ExcludedVariablesWarning)


@jit
def _interpolate(block: Floats, knots: Floats) -> None:
    for j in range(block.shape[1]):
        block[:, j] = np.interp(block[:, j], knots[j, 0], knots[j, 1])
