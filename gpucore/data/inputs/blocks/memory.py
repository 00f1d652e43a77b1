"""Read rows of a matrix in host or device memory."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gpucore.data.inputs.arrays import array_module, to_host
from gpucore.data.inputs.matrices import in_canonical_format
from gpucore.runtime.dtypes import Integers, Offsets

PIECE_VALUES = 1 << 23  # that are read at once, where a block is put together from pieces


class DeviceCsr(NamedTuple):
    """A sparse block in GPU memory. Unlike CuPy's own, it holds any type and needs no cuSPARSE."""

    data: Any
    indices: Any  # int32, ascending within a row
    indptr: Any  # int32
    shape: tuple[int, int]

    @property
    def rows(self) -> Any:
        """The row of each stored value."""
        xp = array_module(self.data)
        return xp.searchsorted(self.indptr, xp.arange(len(self.data), dtype=np.int32), "right") - 1

    @classmethod
    def of(cls, array: Any) -> "DeviceCsr":
        """Compress a dense array."""
        xp, (height, width) = array_module(array), array.shape
        rows, columns = xp.nonzero(array)
        indptr = xp.searchsorted(rows, xp.arange(height + 1)).astype(np.int32)
        return cls(array[rows, columns], columns.astype(np.int32), indptr, (height, width))

    @classmethod
    def stacked(cls, parts: list["DeviceCsr"]) -> "DeviceCsr":
        """Join the rows of several."""
        xp = array_module(parts[0].data)
        firsts = np.cumsum([0, *(len(each.data) for each in parts)])
        starts = [each.indptr[:-1] + int(first) for each, first in zip(parts, firsts, strict=False)]
        indptr = xp.concatenate([*starts, xp.asarray(firsts[-1:], np.int32)])
        data, indices = (xp.concatenate([each[field] for each in parts]) for field in (0, 1))
        return cls(data, indices, indptr, (len(indptr) - 1, parts[0].shape[1]))

    def take(self, rows: Integers) -> "DeviceCsr":
        """Return some rows."""
        xp = array_module(self.data)
        starts, stops = self.indptr[xp.asarray([rows, rows + 1])]
        indptr = xp.zeros(len(rows) + 1, np.int32)
        indptr[1:] = xp.cumsum(stops - starts)
        places = xp.arange(int(indptr[-1]), dtype=np.int32)
        places += (starts - indptr[:-1])[xp.searchsorted(indptr, places, "right") - 1]
        return DeviceCsr(
            self.data[places], self.indices[places], indptr, (len(rows), self.shape[1])
        )

    def toarray(self) -> Any:
        """Return the dense array."""
        array = array_module(self.data).zeros(self.shape, self.data.dtype)
        array[self.rows, self.indices] = self.data
        return array


class Reader(ABC):
    """Reads ranges of rows, from any thread."""

    @abstractmethod
    def read(self, start: int, stop: int) -> Any:
        """Return a block."""

    def take(self, rows: Integers, start: int, stop: int) -> Any:
        """Return some ascending rows of the block from start to stop."""
        return self.read(start, stop)[rows - start]

    def narrowed(self, bounds: Offsets) -> "Reader":
        """Return a reader of these blocks alone, which is cheap to send to another process."""
        return self


def host_block(block: Any, rows: slice | None = None) -> sparse.csr_array:
    """Return any block as one on the host."""
    if isinstance(block, DeviceCsr):
        return sparse.csr_array(tuple(map(to_host, block[:3])), shape=block.shape)
    return canonical(to_host(block))


def device_csr(matrix: Any) -> DeviceCsr:
    """Return the parts of one of CuPy's sparse matrices."""
    matrix = in_canonical_format(matrix.tocsr())
    return DeviceCsr(matrix.data, matrix.indices, matrix.indptr, matrix.shape)


def canonical(block: Any) -> sparse.csr_array:
    """Return host rows as CSR, with sorted and unrepeated columns; the input is untouched."""
    if block.dtype == np.float16:  # which SciPy does not store
        block = block.astype(np.float32)
    return in_canonical_format(sparse.csr_array(block))


def compressed_rows(data: Any, indices: Any, indptr: Any, width: int) -> sparse.csr_array:
    """Return the rows that a stretch of a CSR matrix's `indptr` points to."""
    stored = slice(int(indptr[0]), int(indptr[-1]))
    offsets = (indptr - indptr[0]).astype(np.int32)
    columns = indices[stored].astype(np.int32, copy=False)
    return sparse.csr_array((data[stored], columns, offsets), shape=(len(indptr) - 1, width))


def dense_rows(array: Any, start: int, stop: int) -> sparse.csr_array:
    """Compress rows a few at a time, since a whole dense block may take gigabytes."""
    step = max(1, PIECE_VALUES // array.shape[1])
    pieces = [canonical(array[top : min(top + step, stop)]) for top in range(start, stop, step)]
    return sparse.vstack(pieces, format="csr")


@dataclass(frozen=True)
class HostRows(Reader):
    """Rows in host memory."""

    matrix: Any  # a NumPy array, or CSR
    first: int = 0  # the row of the table at which the matrix starts

    def read(self, start: int, stop: int) -> sparse.csr_array:
        matrix, start, stop = self.matrix, start - self.first, stop - self.first
        if not sparse.issparse(matrix):
            return dense_rows(matrix, start, stop)
        indptr = matrix.indptr[start : stop + 1]
        return canonical(compressed_rows(matrix.data, matrix.indices, indptr, matrix.shape[1]))

    def take(self, rows: Integers, start: int, stop: int) -> sparse.csr_array:
        return canonical(self.matrix[rows - self.first])

    def narrowed(self, bounds: Offsets) -> Reader:
        return HostRows(self.matrix[bounds[0] - self.first : bounds[-1] - self.first], bounds[0])


@dataclass(frozen=True)
class DeviceRows(Reader):
    """Rows in device memory."""

    matrix: Any  # a CuPy array, or a `DeviceCsr`

    def read(self, start: int, stop: int) -> Any:
        matrix = self.matrix
        if not isinstance(matrix, DeviceCsr):
            return DeviceCsr.of(matrix[start:stop])
        indptr = matrix.indptr[start : stop + 1]
        stored = slice(*indptr[:: stop - start].tolist())
        shape = stop - start, matrix.shape[1]
        columns = matrix.indices[stored].astype(np.int32, copy=False)
        offsets = (indptr - stored.start).astype(np.int32)
        return DeviceCsr(matrix.data[stored], columns, offsets, shape)

    def take(self, rows: Integers, start: int, stop: int) -> DeviceCsr:
        if isinstance(self.matrix, DeviceCsr):
            return self.read(start, stop).take(rows - start)
        return DeviceCsr.of(self.matrix[array_module(self.matrix).asarray(rows)])

    def narrowed(self, bounds: Offsets) -> Reader:
        first, last = bounds[[0, -1]].tolist()
        return HostRows(host_block(self.read(first, last)), first)
