"""Cheap tiles that bound weights from above, so that few pairs need the exact arithmetic.

With eps the precision of the tile's type, let ε = (n + 8) eps. That is twice the standard bound
on an inner product of n rounded terms, summed in any order, with or without fused multiply-adds:
|computed - true| <= ε Σ|a b|. The spare half covers the float64 rounding of the exact weight.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.cpu.columns import load_column
from gpucore.backends.cpu.simd import prefetch
from gpucore.backends.interface import Columns
from gpucore.inputs.square import ASYMMETRY
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges

Tile = NDArray[np.floating[Any]]

# Beyond this, ε in float32 nears the spread of null correlations and stops ruling pairs out.
_FLOAT32_SAMPLES = 1 << 14
# With few samples the tile should stay in the cache; with many, BLAS should repack less.
SMALL_TILE, LARGE_TILE, _FEW_SAMPLES = (256, 512), (512, 1024), 256
_GRAIN = 1 << 18  # values worth a thread


class Screen(ABC):
    """Fills tiles such that weight <= value + `slack`, the value's sign dropped if `absolute`."""

    dtype: Any
    slack: float
    absolute: bool
    ceiling: float  # no weight is higher
    shape: tuple[int, int]  # of a tile
    cost: int  # multiply-adds a pair

    @abstractmethod
    def pack(self, nodes: Ids) -> Any:
        """Gather what `fill` needs of some nodes; the result can be sliced by node."""

    def pack_all(self, nodes: Ids, n_threads: int) -> Any:
        """Pack many nodes for repeated use, or return None where that would take much memory."""
        return None

    @abstractmethod
    def fill(self, rows: Any, columns: Any, tile: Tile) -> None:
        """Write the tile between two packs."""


class ProductScreen(Screen):
    """Inner products of unit columns. Since Σ|a b| <= 1, each is within ε of r."""

    ceiling = 1.0

    def __init__(self, columns: Columns, signed: bool) -> None:
        self.columns = columns
        self.cost = columns.n_samples
        self.dtype = np.float32 if columns.n_samples <= _FLOAT32_SAMPLES else np.float64
        self.slack = (columns.n_samples + 8) * float(np.finfo(self.dtype).eps)
        self.absolute = not signed
        self.shape = SMALL_TILE if columns.n_samples <= _FEW_SAMPLES else LARGE_TILE

    def pack(self, nodes: Ids) -> Any:
        units = np.empty((len(nodes), self.columns.n_samples), self.dtype)
        _pack_units(self.columns, nodes, units)
        return units

    def pack_all(self, nodes: Ids, n_threads: int) -> Any:
        if self.columns.is_sparse:
            return None
        n = self.columns.n_samples
        units = np.empty((len(nodes), n), self.dtype)

        def pack(start: int, stop: int) -> None:
            _pack_units(self.columns, nodes[start:stop], units[start:stop])

        over_ranges(pack, len(nodes), n_threads=n_threads, grain=_GRAIN // n)
        return units

    def fill(self, rows: Any, columns: Any, tile: Tile) -> None:
        np.matmul(rows, columns.T, out=tile)


class MatrixScreen(Screen):
    """Entries of a given matrix, without their mirrors, which lie far away in memory."""

    shape = (32, 8192)
    cost = 100
    absolute = False

    def __init__(self, matrix: Tile) -> None:
        self.matrix = matrix
        self.dtype = matrix.dtype.type
        self.ceiling = float(matrix.max())
        self.slack = 2 * ASYMMETRY * self.ceiling

    def pack(self, nodes: Ids) -> Any:
        return nodes

    def fill(self, rows: Any, columns: Any, tile: Tile) -> None:
        _gather(self.matrix, rows, columns, tile)


@jit
def _pack_units(columns: Columns, nodes: Ids, units: Tile) -> None:
    n = columns.n_samples
    expanded = np.empty(n)
    for k in range(len(nodes)):
        node = nodes[k]
        if columns.is_sparse:
            load_column(columns, node, expanded)
            x = expanded
        else:
            x = columns.values[node * n : node * n + n]
            ahead = nodes[min(k + 2, len(nodes) - 1)] * n
            for i in range(0, min(n, 128), 8):
                prefetch(columns.values, ahead + i)
        mean, scale = columns.mean[node], 1.0 / math.sqrt(columns.squares[node])
        for i in range(n):
            units[k, i] = (x[i] - mean) * scale


@jit
def _gather(matrix: Tile, rows: Ids, columns: Ids, tile: Tile) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            tile[i, j] = matrix[rows[i], columns[j]]
