"""The data as a fit sees it. A fit and `Clustering.align` both make one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.data.inputs.arrays import is_on_device, to_host
from gpucore.data.inputs.matrices import (
    column_counts,
    dense,
    observed_rows,
    stored,
    take_rows,
)
from gpucore.data.inputs.rapids import returned_table
from gpucore.data.measures import Measure, Pearson
from gpucore.data.samples.amounts import are_log_counts, examine, floor
from gpucore.data.samples.depth import Sizes, rounded, share_detected
from gpucore.data.samples.model import SampleModel
from gpucore.data.samples.regression import Regression, orthonormal, regress_out
from gpucore.runtime.dtypes import Flags, Floats, Integers


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Samples by variables, before and after their preparation.

    Both matrices are NumPy or CuPy arrays, or canonical CSC. They may be the caller's own memory,
    so they are never written.
    """

    values: Any  # as given
    table: Any  # prepared; if it is sparse, `removed` has yet to be subtracted
    measure: Measure  # to apply to the prepared columns
    names: pd.Index | None = None
    samples: pd.Index | None = None
    model: SampleModel | None = None  # None if nothing was done
    factors: Floats | None = None  # the size factors, if counts were divided by them
    is_rare: Flags | None = None  # which counts are too rare to correlate
    covariates: pd.DataFrame | None = None  # that were removed, with a row for each sample
    removed: Regression | None = None
    is_cudf: bool = False
    given_rows: Integers | None = None  # where the samples stood, if some have been left out

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def variables(self) -> pd.Index:
        """The variables' names, or else their positions."""
        return pd.RangeIndex(self.shape[1]) if self.names is None else self.names

    @property
    def lost_samples(self) -> int:
        """The degrees of freedom that adjusting took, beyond that of the mean."""
        return 0 if self.removed is None else len(self.removed.basis) - 1

    @property
    def has_empty_samples(self) -> bool:
        return self.factors is not None and not self.factors.all()

    @cached_property
    def observed(self) -> Integers:
        """The rows that are neither wholly missing nor counts of nothing."""
        if self.factors is not None:
            return np.flatnonzero(self.factors)
        return observed_rows(self.table)

    @cached_property
    def depth(self) -> Floats | None:
        """The size factors of a table of counts, whether or not it was divided by them.

        Of counts that came normalised and logged, only the share of zeros still shows depth.
        """
        if self.factors is not None:
            return self.factors
        if self.came_logged:
            return share_detected(self.values, self.zero)
        found = examine(self.values)
        if found.kind != "counts" or found.zeros_are_gaps:
            return None
        return rounded(Sizes.fit(self.values, found.unit).factors(self.values))

    @cached_property
    def came_logged(self) -> bool:
        """Whether the values as given are logarithms of counts."""
        return self.factors is None and are_log_counts(self.values)

    @cached_property
    def zero(self) -> Any:
        """What stands for a count of 0 in the values as given: a number, or one for each sample."""
        return floor(self.values) if self.came_logged else 0

    @cached_property
    def n_nonzero(self) -> Integers:
        """For each variable, the samples in which it is given as anything but 0."""
        return column_counts(self.values, stored(self.values) != self.zero)

    def block(self, columns: Any, rows: Any = slice(None)) -> Floats:
        """Return some prepared columns as a dense array on the host, which may be a view.

        Either argument is a slice or a list of positions. A sample without any count is missing.
        """
        is_sparse = sparse.issparse(self.table)
        if is_sparse:
            block = self._sparse_block(columns, rows)
        elif isinstance(rows, slice):
            block = to_host(self.table[rows][:, columns])
        elif isinstance(columns, slice):
            block = self._on_host(self.table[rows, columns])
        else:
            block = self._on_host(self.table[np.asarray(rows)[:, None], columns])
        if is_sparse and self.removed is not None:
            block -= (self.removed.trend[columns] @ self.removed.basis[:, rows]).T
        if self.factors is not None and self.has_empty_samples:
            return np.where(self.factors[rows, None] > 0, block, np.nan)
        return block

    def _sparse_block(self, columns: Any, rows: Any) -> Floats:
        """SciPy copies all that it indexes, so the axis that is kept whole is left alone."""
        table = self.table
        if not _is_whole(columns, table.shape[1]):
            table = table[:, columns]
        if not _is_whole(rows, table.shape[0]):
            table = table[rows]
        return table.astype(np.float64, copy=False).toarray()

    def _on_host(self, block: Any) -> Floats:
        """Return prepared values as float64. Rounded logarithms leave a device as 16-bit steps."""
        if is_on_device(block) and self.model is not None and (step := self.model.step):
            steps = (block / step).astype(np.uint16)
            if (steps * step == block).all():
                return dense(steps) * step
        return dense(block)

    def leverage(self, rows: Integers) -> Floats:
        """Return some samples' leverage in the regression that was removed, if there is one."""
        if self.removed is None:
            return np.zeros(len(rows))
        return np.square(self.removed.basis[:, rows]).sum(axis=0)

    def take_rows(self, rows: Integers) -> "Dataset":
        """Keep some samples as they were prepared. What was removed must be 0 on the others."""
        values = take_rows(self.values, rows)
        removed, samples = self.removed, self.samples
        if removed is not None:
            removed = removed._replace(basis=np.ascontiguousarray(removed.basis[:, rows]))
        return replace(
            self,
            values=values,
            table=values if self.table is self.values else take_rows(self.table, rows),
            samples=pd.Index(rows) if samples is None else samples[rows],
            given_rows=to_host(rows) if self.given_rows is None else self.given_rows[rows],
            factors=None if self.factors is None else self.factors[rows],
            covariates=None if self.covariates is None else self.covariates.iloc[rows],
            removed=removed,
        )

    def take_columns(self, columns: Integers) -> "Dataset":
        """Keep some variables as they were prepared."""
        table, removed = self.table[:, columns], self.removed
        if removed is not None:
            removed = Regression(removed.basis, removed.trend[columns], removed.squares[columns])
        return replace(
            self,
            values=table if self.table is self.values else self.values[:, columns],
            table=table,
            names=self.variables[columns],
            is_rare=None if self.is_rare is None else self.is_rare[columns],
            removed=removed,
        )

    def residuals(self, profiles: Floats) -> "Dataset":
        """Return what is left of each variable after a fit on some columns over the samples."""
        earlier = np.ones((self.shape[0], 1)) if self.removed is None else self.removed.basis.T
        basis = orthonormal(np.hstack([earlier, profiles]))[0]
        table = self.measure.transformed(to_host(self.table))
        removed = regress_out(table, basis)
        return replace(self, table=table, measure=Pearson(self.measure.signed), removed=removed)

    def returned(self, table: pd.DataFrame) -> pd.DataFrame:
        """Hand a result back as cuDF if the data came that way."""
        return returned_table(table, self.is_cudf)


def _is_whole(index: Any, size: int) -> bool:
    return np.array_equal(np.arange(size)[index], np.arange(size))
