"""Counts of many cells as a `Dataset` that is read in blocks of rows, and never held whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.data.dataset import Dataset
from gpucore.data.inputs.blocks import BlockFunction, RowBlocks, as_blocks, host_block
from gpucore.data.inputs.matrices import stored
from gpucore.data.inputs.tables import Table
from gpucore.data.measures import Measure, Pearson
from gpucore.data.preparation import (
    MANY_CELLS,
    covariate_basis,
    learn_scale,
    rare_variables,
    warn_of_preparation,
)
from gpucore.data.samples.amounts import examine, examined_rows
from gpucore.data.samples.codes import dense_columns, encode, survey, weighted_sums
from gpucore.data.samples.covariates import Covariates
from gpucore.data.samples.depth import fitted_rows
from gpucore.data.samples.model import CELL_STEP, SampleModel
from gpucore.data.samples.regression import Regression
from gpucore.runtime.dtypes import Flags, Floats, Integers
from gpucore.runtime.threads import serial_blas

# Yields a function's result for each block, in order.
Pass = Callable[[BlockFunction, RowBlocks], Iterator[Any]]

_KEPT_ROW_SETS = 6  # the test against chance comes back to four, and cohorts add theirs


class Scores(NamedTuple):
    """Orthonormal profiles over the cells: (prepared columns @ weights) @ mixing."""

    weights: Any  # CSC
    mixing: Floats
    trend: Floats  # each variable's coefficients on the profiles


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CellDataset(Dataset):
    """`values` and `table` are `RowBlocks`, of counts and of codes. A code is worth `CELL_STEP`.

    Those still have the cells without any count, which all else leaves out. Rare genes have no
    codes. `basis` is what centring and covariates remove, with a row for each row of the table.
    """

    is_rare: Flags
    given_rows: Integers
    basis: Floats
    n_given: Integers  # for each variable, the cells in which it is not 0
    n_threads: int  # that read rows
    scores: Scores | None = None  # that are removed too
    _read: dict[bytes, Any] = field(default_factory=dict)  # codes, by their sets of rows
    _profiles: dict[bytes, Floats] = field(default_factory=dict)  # the scores, for the same

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.given_rows), self.table.width

    @property
    def lost_samples(self) -> int:
        n_scores = 0 if self.scores is None else self.scores.mixing.shape[1]
        return self.basis.shape[1] - 1 + n_scores

    @property
    def n_nonzero(self) -> Integers:
        return self.n_given

    def block(self, columns: Any, rows: Any = slice(None)) -> Floats:
        rows = self.given_rows[rows]
        # Each column is contiguous, as the codes hold it and as the test against chance reads it.
        block = np.multiply(dense_columns(self._codes(rows), columns), CELL_STEP, order="F")
        with serial_blas():
            if self.removed is not None:
                block -= (self.removed.trend[columns] @ self.basis[rows].T).T
            if self.scores is not None:
                block -= (self.scores.trend[columns] @ self._scores(rows).T).T
        return block

    def leverage(self, rows: Integers) -> Floats:
        rows = self.given_rows[rows]
        if self.scores is None:
            return super().leverage(rows)
        with serial_blas():
            return super().leverage(rows) + np.square(self._scores(rows)).sum(axis=1)

    def without(self, trend: Floats, squares: Floats, scores: Scores | None) -> "CellDataset":
        """Remove the basis, on which the variables have this trend, and any scores.

        `squares` is what both together leave of each variable.
        """
        removed = Regression(self.basis.T, trend, squares)
        return replace(self, removed=removed, scores=scores, _profiles={})

    def _codes(self, rows: Integers) -> Any:
        if (key := rows.tobytes()) not in self._read:
            if len(self._read) == _KEPT_ROW_SETS:
                del self._read[next(iter(self._read))]
            codes = self.table.take(rows, self.n_threads)
            self._read[key] = codes if self.table.is_on_device else codes.tocsc()
        return self._read[key]

    def _scores(self, rows: Integers) -> Floats:
        assert self.scores is not None
        assert self.removed is not None
        if (key := rows.tobytes()) not in self._profiles:
            weights, mixing, _ = self.scores
            sums = weighted_sums(self._codes(rows), weights) * CELL_STEP
            sums -= self.basis[rows] @ (weights.T @ self.removed.trend).T
            self._profiles[key] = sums @ mixing
        return self._profiles[key]


def prepare_cells(
    table: Table, normalize: str, covariates: Any, measure: Measure, over: Pass, n_threads: int
) -> CellDataset | None:
    """Prepare a table as `prepare` would, if it holds counts of many cells without gaps.

    Its values may be anything that `as_blocks` reads. The result has yet to lose its `basis`.
    """
    n = table.values.shape[0]
    if normalize not in ("auto", "counts") or not isinstance(measure, Pearson) or n < MANY_CELLS:
        return None
    blocks = as_blocks(table.values)
    if (model := _learnt(blocks, normalize, measure, n_threads)) is None:
        return None
    surveys = list(over(partial(survey, model), blocks))
    if any(found is None for found in surveys):
        return None
    factors = np.concatenate([found.factors for found in surveys])
    n_given, n_seen, n_ample = np.sum([found.counts for found in surveys], axis=0)
    observed, is_rare = np.flatnonzero(factors), rare_variables(n_seen, n_ample, n, is_shallow=True)
    if len(observed) < MANY_CELLS or is_rare.all():
        return None

    known = (
        None if covariates is None else Covariates.fit(covariates, table._replace(values=blocks))
    )
    model = replace(model, known=known, n_empty=n - len(observed), n_rare=int(is_rare.sum()))
    basis = (factors[:, None] > 0) / np.sqrt(len(observed))
    if known is not None:
        with serial_blas():
            _, rows, mixing = covariate_basis(model, factors, known.frame)
        basis, model = np.ascontiguousarray(rows.T), replace(model, mixing=mixing)
    if normalize == "auto":
        warn_of_preparation(model)
    samples = table.samples
    if len(observed) < n:
        samples = pd.Index(observed) if samples is None else samples[observed]
    return CellDataset(
        blocks,
        blocks.map(partial(encode, replace(model, known=None), ~is_rare)),
        measure,
        table.variables,
        samples,
        model,
        factors[observed],
        is_rare=is_rare,
        covariates=None if known is None else known.frame.iloc[observed],
        given_rows=observed,
        basis=basis,
        n_given=n_given,
        n_threads=n_threads,
    )


def project_codes(basis: Floats, block: Any, rows: slice) -> Floats:
    """Return the products of a block's columns with a basis over all the table's rows."""
    return host_block(block).T @ basis[rows]


def _learnt(
    blocks: RowBlocks, normalize: str, measure: Measure, n_threads: int
) -> SampleModel | None:
    """Learn the model from the rows that `prepare` would read; None unless they are of cells."""
    amounts = examine(_sample(blocks, examined_rows(blocks.shape[0]), n_threads), normalize)
    if amounts.kind != "counts" or not amounts.is_shallow or amounts.zeros_are_gaps:
        return None
    sample = _sample(blocks, fitted_rows(blocks.shape[0]), n_threads)
    if not ((stored(sample) >= 0) & (stored(sample) < np.inf)).all():
        return None
    return replace(learn_scale(Table(sample), amounts, measure), step=CELL_STEP)


def _sample(blocks: RowBlocks, rows: slice, n_threads: int) -> Any:
    """Return some rows as floats: sparse on the host, and dense on a device."""
    sample = blocks.take(np.arange(blocks.shape[0])[rows], n_threads)
    return (sample.toarray() if blocks.is_on_device else sample).astype(np.float64)
