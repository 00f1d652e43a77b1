"""Read a table in blocks of rows, whether it lies in memory, in a file or on a Dask cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.arrays import as_cupy, is_on_device, library
from gpucore.data.inputs.blocks.files import FileArray, FileColumns, FileRows, Node
from gpucore.data.inputs.blocks.lazy import dask_rows
from gpucore.data.inputs.blocks.memory import (
    DeviceCsr,
    DeviceRows,
    HostRows,
    Reader,
    device_csr,
    host_block,
)
from gpucore.runtime.dtypes import Integers, Offsets
from gpucore.runtime.threads import stream

__all__ = [
    "BLOCK_ROWS",
    "MOST_READERS",
    "BlockFunction",
    "DeviceCsr",
    "RowBlocks",
    "as_blocks",
    "host_block",
    "is_lazy",
]

BLOCK_ROWS = 1 << 13  # 64 columns of this many bytes stay in a core's cache
MOST_READERS = 16  # threads; each holds a block and its temporaries

# Takes a block, and the rows of the whole table that it holds.
BlockFunction = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class RowBlocks:
    """A table of which one block of rows is in memory at a time.

    Block k holds the rows from `bounds[k]` to `bounds[k + 1]`. The bounds follow from the number
    of rows alone, so sums that are taken block by block do not depend on where the table lies.

    On the host a block is a canonical CSR array, and on a device a `DeviceCsr`.
    It may be the caller's own memory, so it is never written.
    """

    reader: Reader
    bounds: Offsets
    width: int
    steps: tuple[BlockFunction, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.bounds[-1] - self.bounds[0]), self.width

    @property
    def is_on_device(self) -> bool:
        return isinstance(self.reader, DeviceRows)

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.reader, HostRows | DeviceRows)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[Any]:
        return map(self.read, range(len(self)))

    def rows(self, k: int) -> slice:
        """Return the rows of the whole table that block k holds."""
        return slice(int(self.bounds[k]), int(self.bounds[k + 1]))

    def read(self, k: int) -> Any:
        """Return block k."""
        rows = self.rows(k)
        block = self.reader.read(rows.start, rows.stop)
        for step in self.steps:
            block = step(block, rows)
        return block

    def to_memory(self) -> sparse.csr_array:
        """Return the whole table."""
        return sparse.vstack([host_block(block) for block in self], format="csr")

    def take(self, rows: Integers, n_threads: int = 1) -> Any:
        """Return some rows as one block. The steps must treat all rows alike, wherever they are."""
        distinct, order = np.unique(rows, return_inverse=True)
        parts = np.split(distinct, np.searchsorted(distinct, self.bounds[1:-1]))

        def read(k: int) -> Any:
            block = self.reader.take(parts[k], *self.bounds[k : k + 2].tolist())
            for step in self.steps:
                block = step(block, parts[k])
            return block

        wanted = [k for k, part in enumerate(parts) if len(part)]
        found = list(stream(read, wanted, self._readers(n_threads)))
        is_sorted = np.array_equal(distinct, rows)
        if self.is_on_device:
            return DeviceCsr.stacked(found) if is_sorted else DeviceCsr.stacked(found).take(order)
        taken = sparse.vstack(found, format="csr")
        return taken if is_sorted else taken[order]

    def stream(self, n_threads: int) -> Iterator[Any]:
        """Yield the blocks in order."""
        return stream(self.read, range(len(self)), self._readers(n_threads))

    def _readers(self, n_threads: int) -> int:
        """A device's blocks are read by the thread that chose the device."""
        return 1 if self.is_on_device else min(n_threads, len(self), MOST_READERS)

    def map(self, function: BlockFunction, width: int | None = None) -> "RowBlocks":
        """Apply a picklable function to each block as it is read. It may change the width."""
        width = self.width if width is None else width
        return replace(self, width=width, steps=(*self.steps, function))

    def select(self, rows: Integers, columns: Any = slice(None)) -> "RowBlocks":
        """Return a table of some ascending rows and some columns of this one."""
        bounds = _even_bounds(len(rows), -(-len(rows) // BLOCK_ROWS))
        width = len(np.arange(self.width)[columns])
        return RowBlocks(_Selection(self, rows, columns), bounds, width)

    def shares(self, count: int) -> list["RowBlocks"]:
        """Cut the blocks into at most `count` runs, each of which can be sent to a worker."""
        cuts = _even_bounds(len(self), min(count, len(self)))
        runs = (self.bounds[first : last + 1] for first, last in pairwise(cuts))
        return [replace(self, reader=self.reader.narrowed(run), bounds=run) for run in runs]


@dataclass(frozen=True)
class _Selection(Reader):
    table: RowBlocks
    rows: Integers
    columns: Any

    def read(self, start: int, stop: int) -> sparse.csr_array:
        return self.take(np.arange(start, stop), start, stop)

    def take(self, rows: Integers, start: int, stop: int) -> sparse.csr_array:
        return host_block(self.table.take(self.rows[rows])[:, self.columns])


def is_lazy(matrix: Any) -> bool:
    """Tell whether a matrix lies in a file, or is a Dask array."""
    if isinstance(matrix, RowBlocks):
        return matrix.is_lazy
    return library(matrix) in ("dask", "h5py", "zarr") or _is_backed_sparse(matrix)


def as_blocks(matrix: Any, height: int | None = None) -> RowBlocks:
    """Read an array or a sparse matrix, on the host or a device, or one that `is_lazy`."""
    if isinstance(matrix, RowBlocks):
        return matrix
    n, p = map(int, matrix.shape)
    bounds = _even_bounds(n, -(-n // (height or BLOCK_ROWS)))
    return RowBlocks(_reader(matrix, bounds), bounds, p)


def _reader(matrix: Any, bounds: Offsets) -> Reader:
    if library(matrix) == "dask":
        return dask_rows(matrix)
    if _is_backed_sparse(matrix):
        node = Node(matrix.group)
        if matrix.format == "csr":
            return FileRows(node, matrix.shape[1])
        return FileColumns(node, bounds)
    if is_lazy(matrix):
        return FileArray(Node(matrix))
    if isinstance(matrix, DeviceCsr):
        return DeviceRows(matrix)
    if is_on_device(matrix):
        return DeviceRows(device_csr(matrix) if library(matrix) == "cupyx" else as_cupy(matrix))
    return HostRows(sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix)


def _is_backed_sparse(matrix: Any) -> bool:
    return library(matrix) == "anndata" and hasattr(type(matrix), "group")


def _even_bounds(size: int, count: int) -> Offsets:
    return np.arange(count + 1) * size // max(count, 1)
