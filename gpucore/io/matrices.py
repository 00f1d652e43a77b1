"""Make a frame of a stored matrix, dense or sparse, and its names."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mminfo, mmread

from gpucore.data.inputs.blocks import as_blocks, is_lazy
from gpucore.io.files import open_binary, parsing
from gpucore.io.frames import BackedFrame, sparse_frame
from gpucore.io.names import distinct, extent, wanted
from gpucore.io.types import Contents, Options
from gpucore.runtime.memory import require_memory

_NO_SYMBOL = ("", "-", "na", "NA", "N/A", "#N/A")


def matrix_contents(
    kind: str,
    values: Any,
    rows: Sequence[str],
    columns: Sequence[str],
    options: Options,
    annotations: pd.DataFrame | None = None,
    symbols: Sequence[str] | None = None,
) -> Contents:
    """Apply the options. `annotations` has a row for each sample, and `symbols` each variable's."""
    if values.shape != (len(rows), len(columns)) or values.dtype.kind not in "biuf":
        raise ValueError(
            f"its matrix of {values.dtype} has the shape {values.shape}, but there are "
            f"{len(rows):,} names of rows and {len(columns):,} of columns."
        )
    is_row, is_column = wanted(rows, "rows", options), wanted(columns, "columns", options)
    aside = (*compress(columns, ~is_column), *compress(rows, ~is_row))
    sides = [(distinct(rows)[is_row], is_row), (distinct(columns)[is_column], is_column)]
    if options.variables == "rows":
        sides = sides[::-1]
    (samples, is_sample), (variables, is_variable) = sides
    frame: Any
    if is_lazy(values):
        blocks = as_blocks(values)
        if aside:
            blocks = blocks.select(np.flatnonzero(is_row), np.flatnonzero(is_column))
        frame, kind = BackedFrame(blocks, samples, variables), f"{kind}, in blocks"
    else:
        if aside:
            values = (values.tocsr() if sparse.issparse(values) else values)[is_row][:, is_column]
        values = values.T if options.variables == "rows" else values
        if sparse.issparse(values):
            frame, kind = sparse_frame(values, samples, variables), f"{kind}, sparse"
        else:
            frame = pd.DataFrame(values, samples, variables, copy=False)
    size = f"{len(variables):,} variables (its {options.variables}) and {len(samples):,} samples"
    contents = Contents(frame, f"{kind}: {size}, {extent(samples)}", aside)
    if annotations is not None and annotations.shape[1]:
        contents = replace(contents, annotations=annotations[is_sample].set_axis(samples))
    if symbols is not None and len(set(symbols)) > 1:
        named = pd.Series(np.array(symbols, object)[is_variable], variables, object, "symbol")
        contents = replace(contents, symbols=named.mask(named.isin(_NO_SYMBOL)))
    return contents


def read_market(path: Path) -> Any:
    """Return the entries of a Matrix Market file."""
    with parsing("a readable Matrix Market file"):
        with open_binary(path) as stream:
            n_rows, n_columns, n_entries, _, field, _ = mminfo(_WholeLines(stream))
        what = f"A matrix of {n_rows:,} x {n_columns:,} with {n_entries:,} entries"
        require_memory(48 * n_entries + 24 * max(n_rows, n_columns), what)
        if field == "complex":
            raise ValueError("its values are complex")
        with open_binary(path) as stream:
            return mmread(_WholeLines(stream))


class _WholeLines:
    """Ends a stream with a line break. SciPy crashes if it meets the end, or a NUL, in a line."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._ending = stream, b"\n"

    def read(self, size: int = -1) -> bytes:
        if not (block := self._stream.read(size)):
            block, self._ending = self._ending, b""
        if b"\0" in block:
            raise ValueError("it holds a NUL, as text does not")
        return block
