"""Frames that do not hold every value: sparse ones, and those that stay in their file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.data.inputs.blocks import RowBlocks
from gpucore.data.inputs.tables import Table


def sparse_frame(values: Any, rows: pd.Index, columns: pd.Index) -> pd.DataFrame:
    """Return a frame whose absent entries are 0."""
    values = sparse.csc_matrix(values)
    values.sum_duplicates()
    frame = pd.DataFrame.sparse.from_spmatrix(values)
    dtype = pd.SparseDtype(values.dtype, values.dtype.type(0).item())
    if values.shape[1] and frame[0].dtype != dtype:  # pandas 3 takes absent floats to be NaN
        arrays = (column.array for _, column in frame.items())
        filled = (pd.arrays.SparseArray(a.sp_values, a.sp_index, dtype=dtype) for a in arrays)
        frame = pd.DataFrame(dict(enumerate(filled)), frame.index, copy=False)
    frame.index, frame.columns = rows, columns
    return frame


@dataclass(frozen=True)
class BackedFrame:
    """Samples by variables, of which only the names are in memory."""

    blocks: RowBlocks
    index: pd.Index
    columns: pd.Index

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks.shape

    @property
    def table(self) -> Table:
        """What an estimator takes."""
        return Table(self.blocks, self.columns, self.index)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, is_kept: Any) -> "BackedFrame":
        rows = np.flatnonzero(is_kept)
        return replace(self, blocks=self.blocks.select(rows), index=self.index[rows])

    def sample(self, count: int) -> pd.DataFrame:
        """Load up to `count` samples. A random draw cannot fall in step with a periodic design."""
        rows = np.sort(np.random.default_rng(0).permutation(len(self))[:count])
        return sparse_frame(self.blocks.take(rows), self.index[rows], self.columns)
