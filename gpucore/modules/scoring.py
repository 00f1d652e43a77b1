"""Score any samples on the fitted modules, each sample by itself."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.backends import choose_backend
from gpucore.backends.costs import Job
from gpucore.backends.dask import DistributedBackend
from gpucore.backends.eigengenes import weighted_means
from gpucore.backends.interface import Backend, Clusters
from gpucore.backends.unit_columns import HeldColumns, plain_columns
from gpucore.data.inputs.arrays import library, to_host
from gpucore.data.inputs.blocks import BLOCK_ROWS, DeviceCsr, as_blocks, is_lazy
from gpucore.data.inputs.matching import positions, select_named
from gpucore.data.inputs.matrices import along_rows, canonical_csc, dense, stored, with_stored
from gpucore.data.inputs.tables import Table, as_floats, as_table, require_finite, stored_table
from gpucore.data.samples.model import SampleModel
from gpucore.exceptions import ExcludedVariablesWarning, ParameterError, warn
from gpucore.modules.loadings import Loadings
from gpucore.runtime.dtypes import Floats, Ids, Integers
from gpucore.runtime.jit import jit
from gpucore.runtime.messages import Parameter
from gpucore.runtime.threads import serial_blas

_BLOCK_VALUES = 1 << 24  # of the members, that are dense at once
_DEVICE_VALUES = 1 << 25  # of all variables, likewise


@dataclass(frozen=True)
class Scorer:
    """All that `CoreModules.transform` needs."""

    model: SampleModel
    names: pd.Index | None
    labels: Ids
    fitted: Loadings

    def scores(self, X: Any, covariates: Any, n_jobs: int | None, client: Any = None) -> Any:
        """Return samples by modules, with NaN where a sample has no member of a module.

        The scores of a table on a GPU are computed there, and stay there.
        """
        table = stored_table(select_named(X, self.names))
        values, (n, p) = table.values, table.values.shape
        present, columns = self._matched(table)
        names = None if self.names is None else self.names[present]
        backend = choose_backend("auto", values, Job(), n_jobs)
        is_complete, on_device = len(present) == len(self.labels), library(values) == "cupyx"
        if not (is_lazy(values) or on_device or (sparse.issparse(values) and n > BLOCK_ROWS)):
            table = Table(_selected(columns, as_table(table).values), names, table.samples)
            require_finite(table)
            numbers = self._covariates(table, covariates, is_complete)
            return self._of_table(backend, table, present, numbers)

        # A device's blocks are made dense, so they are smaller.
        blocks = as_blocks(values, max(_DEVICE_VALUES // p, 1) if on_device else None)
        blocks = blocks.map(partial(_selected, columns), len(present))
        numbers = self._covariates(Table(blocks, names, table.samples), covariates, is_complete)
        if client is not None and client.status == "running":
            backend = DistributedBackend(backend, client, "cpu")
        score = partial(self._of_block, names, table.samples, present, numbers)
        return backend.xp.concatenate(list(backend.over_blocks(score, blocks)))

    def _of_block(
        self,
        names: pd.Index | None,
        samples: pd.Index | None,
        present: Ids,
        numbers: Floats,
        block: Any,
        rows: slice,
    ) -> Any:
        samples = pd.RangeIndex(rows.start, rows.stop) if samples is None else samples[rows]
        require_finite(table := Table(block, names, samples))
        backend = choose_backend("auto", block, Job(), n_jobs=1)
        return self._of_table(backend, table, present, numbers[rows])

    def _of_table(self, backend: Backend, table: Table, present: Ids, numbers: Floats) -> Any:
        """Score a table of the `present` variables, whose samples' covariates are `numbers`."""
        model, n = self.model, table.values.shape[0]
        places = np.flatnonzero(np.isin(self.fitted.members, present))  # among the members
        modules = np.unique(self.labels[self.fitted.members[places]])
        scores = backend.xp.full((n, len(self.fitted.shift)), np.nan)
        with serial_blas(), backend.running():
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
            if not factors.all():  # a sample without any count is missing, as in the fit
                scores[backend.xp.asarray(factors == 0)] = np.nan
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
        return weighted_means(unit, Clusters.of(owners.astype(np.int32)), weights, loadings)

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

    def _matched(self, table: Table) -> tuple[Ids, Integers | None]:
        """Return the fitted variables that a table has, and its columns for them, unless all."""
        names, count = self.names, len(self.labels)
        present = np.arange(count, dtype=np.int32)
        if names is not None and table.variables is not None and not names.equals(table.variables):
            given = positions(names, table.variables, allow_absent=True)
            present = present[given >= 0]
            self._report_absent(names[(given < 0) & (self.labels >= 0)], len(present))
            return present, given[present]
        if table.values.shape[1] != count:
            raise ParameterError(
                f"X has {table.values.shape[1]} features, but CoreModules is expecting {count} "
                "features as input. With named columns on both sides, some may be missing."
            )
        return present, None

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


def _selected(columns: Integers | None, values: Any, rows: slice | None = None) -> Any:
    """Return some columns of a table or a block, as floats that are dense or CSC."""
    values = as_floats(values.toarray() if isinstance(values, DeviceCsr) else values)
    values = canonical_csc(values) if sparse.issparse(values) else values
    return values if columns is None else values[:, columns]


@jit
def _interpolate(block: Floats, knots: Floats) -> None:
    for j in range(block.shape[1]):
        block[:, j] = np.interp(block[:, j], knots[j, 0], knots[j, 1])
