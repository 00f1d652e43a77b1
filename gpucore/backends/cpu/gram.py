"""The matrix of cross products of a table of codes, and the correlations that follow from it."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends.cpu.chunks import Chunk, add_products, new_panel, vnni_tag
from gpucore.backends.cpu.screen import Tile, TiledScreen, new_tile
from gpucore.backends.cpu.simd import LANES
from gpucore.backends.cpu.similarity import CpuSimilarity
from gpucore.backends.cpu.weights import ratio
from gpucore.backends.interface import (
    Backend,
    Clusters,
    Products,
    ResidualCorrelation,
    Residuals,
    Sums,
    sum_type,
)
from gpucore.data.inputs.blocks import MOST_READERS, RowBlocks, host_block
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import lean, unordered
from gpucore.runtime.memory import aligned_zeros, require_memory
from gpucore.runtime.progress import progress
from gpucore.runtime.threads import over_ranges, stream

_FEWEST_CHUNKS = 4  # that meet a panel's sums while those are in the cache
_READ_COST = 100  # multiply-adds that take as long as a read from anywhere in memory
_TASK_ENTRIES = 1 << 18  # that are worth a thread
_MIRRORED = 32  # rows and columns of a tile that is transposed within the cache


def sum_products(codes: RowBlocks, places: Ids, n_threads: int) -> Sums:
    """Read a few blocks at a time, and let each thread add them to the sums of its own panels."""
    n, p = codes.shape[0], int(places.max()) + 1
    matrix, totals = new_matrix(p, sum_type(n)), np.zeros(p, np.int64)
    step = min(max(n_threads, _FEWEST_CHUNKS), MOST_READERS)

    def read(k: int) -> Chunk:
        return Chunk.of(host_block(codes.read(k)), places)

    with progress("Products", n) as advance:
        for first in range(0, len(codes), step):
            batch = range(len(codes))[first : first + step]
            chunks = list(stream(read, batch, min(n_threads, len(batch))))
            list(stream(partial(_add_panel, chunks, matrix), range(0, p, LANES), n_threads))
            totals += sum(chunk.totals for chunk in chunks)
            advance(sum(chunk.height for chunk in chunks))
    return Sums(matrix, totals)


def new_matrix(size: int, dtype: Any) -> Any:
    """Allocate zeros for `Sums.matrix`, in rows of whole panels."""
    width, itemsize = -(-size // LANES) * LANES, np.dtype(dtype).itemsize
    require_memory(size * width * itemsize, f"The matrix of products of {size:,} variables")
    return aligned_zeros((size, width), dtype)


def _add_panel(chunks: list[Chunk], matrix: Any, left: int) -> None:
    rows, panel = np.arange(left, len(matrix), dtype=np.int32), new_panel()
    corner = left * matrix.shape[1] + left
    for chunk in chunks:
        add_products(vnni_tag(), chunk, rows, rows[:LANES], panel, matrix, corner)


class HostProducts(Products):
    """Products in host memory. Correlations follow from two ways to read them."""

    backend: Backend
    pair_cost = 1  # the multiply-adds that one entry takes

    @abstractmethod
    def entries(self, u: Ids, v: Ids) -> Floats:
        """Return the products of some pairs of places."""

    @abstractmethod
    def lines(self, rows: Ids, columns: Ids) -> tuple[Any, Ids, Ids]:
        """Return a matrix with the products between two lists of places, and where they are."""

    def correlation(self, residuals: Residuals, measure: Measure) -> ResidualCorrelation:
        return _CpuResiduals(self, residuals, measure)


class MatrixProducts(HostProducts):
    """The whole symmetric matrix, so that any variable's products lie in one row."""

    def __init__(self, backend: Backend, sums: Sums, places: Ids) -> None:
        self.backend, self.places = backend, places
        self._matrix = sums.matrix
        tops = range(0, len(self._matrix), _MIRRORED)
        list(stream(partial(_mirror, self._matrix), tops, backend.n_threads))
        self.totals = sums.totals[places].astype(np.float64)
        self.squares = self._matrix[places, places].astype(np.float64)

    def entries(self, u: Ids, v: Ids) -> Floats:
        return self._matrix[u, v].astype(np.float64)

    def lines(self, rows: Ids, columns: Ids) -> tuple[Any, Ids, Ids]:
        return self._matrix, rows, columns

    def times(self, weights: Any) -> Floats:
        weights = sparse.csc_array(weights, dtype=np.float64).sorted_indices()
        out = np.zeros((weights.shape[1], len(self._matrix)))
        terms = weights.indptr.astype(np.int64), self.places[weights.indices], weights.data
        over_ranges(_combine, len(out), self._matrix, *terms, out, n_threads=self.backend.n_threads)
        return out.T[self.places]

    def within(self, groups: Clusters, weights: Floats) -> Floats:
        out, owners, places = np.empty(weights.shape), groups.owners, self.places[groups.members]
        order = np.lexsort((places, owners))  # so that each row is read from left to right
        terms = owners, groups.offsets, places[order], weights[order]
        grain = _TASK_ENTRIES // int(groups.sizes.max())
        n_threads = self.backend.n_threads
        over_ranges(_within, len(out), self._matrix, *terms, out, n_threads=n_threads, grain=grain)
        return out[np.argsort(order)]


class _CpuResiduals(CpuSimilarity, ResidualCorrelation):
    def __init__(self, products: HostProducts, residuals: Residuals, measure: Measure) -> None:
        self.backend, self.measure = products.backend, measure
        self.n_nodes, self.squares = len(residuals.places), residuals.squares
        self._products, self._residuals = products, residuals
        self._cost = products.pair_cost + residuals.rank + _READ_COST
        self.screens = [_ResidualScreen(products, residuals, measure.signed)]

    def _values(self, u: Ids, v: Ids) -> Floats:
        places = self._residuals.places
        values = self._products.entries(places[u], places[v])
        _correlate(self._residuals, u, v, values)
        return values


class _ResidualScreen(TiledScreen):
    """The same correlations, with the term of low rank from BLAS."""

    shape = (256, 1 << 14)
    _HEIGHT = 32
    _MOST_SLACK = 1e-3  # beyond which float32 would let too many pairs through

    def __init__(self, products: HostProducts, residuals: Residuals, signed: bool) -> None:
        self._products, self._places, self.absolute = products, residuals.places, not signed
        scales = 1 / np.sqrt(np.where(residuals.squares > 0, residuals.squares, np.inf))
        factors = residuals.factors * scales[:, None]
        # No term or partial sum of r exceeds this, so each rounds by at most that much of eps.
        largest = 1 + np.square(factors).sum(axis=1).max(initial=0)
        roundings = 2 * (factors.shape[1] + 8) * largest
        is_narrow = roundings * np.finfo(np.float32).eps < self._MOST_SLACK
        dtype: Any = np.float32 if is_narrow else np.float64
        self.slack = float(roundings * np.finfo(dtype).eps)
        self._scales, self._factors = scales.astype(dtype), factors.astype(dtype)

    def tiles(self, rows: Ids, columns: Ids, skew: int) -> Iterator[tuple[int, int, Tile]]:
        matrix, down, across = self._products.lines(self._places[rows], self._places[columns])
        scales, factors = self._scales[columns], self._factors[columns]
        for top in range(0, len(rows), self._HEIGHT):
            part, left = slice(top, top + self._HEIGHT), max(top + skew, 0)
            tile = new_tile(len(rows[part]), len(columns) - left, factors.dtype)
            np.dot(self._factors[rows[part]], factors[left:].T, out=tile)
            _subtract(
                matrix, down[part], across[left:], self._scales[rows[part]], scales[left:], tile
            )
            yield top, left, tile


@lean
def _mirror(matrix: Any, top: int) -> None:
    """Fill some rows to the right of the diagonal, from the columns below it."""
    size = len(matrix)
    for left in range(top, size, _MIRRORED):
        for i in range(top, min(top + _MIRRORED, size)):
            for j in range(max(left, i + 1), min(left + _MIRRORED, size)):
                matrix[np.uint64(i), np.uint64(j)] = matrix[np.uint64(j), np.uint64(i)]


@lean
def _subtract(
    matrix: Any, rows: Ids, columns: Ids, row_scales: Tile, scales: Tile, tile: Tile
) -> None:
    """Replace the tile by some scaled entries of the matrix, less the tile."""
    for i in range(len(rows)):
        row, scale = matrix[rows[i]], row_scales[i]
        for j in range(len(columns)):
            product = tile.dtype.type(np.int64(row[np.uint32(columns[j])]))
            tile[i, j] = product * scales[j] * scale - tile[i, j]


@lean
def _combine(
    start: int, stop: int, matrix: Any, bounds: Offsets, places: Ids, weights: Floats, out: Floats
) -> None:
    """Add up weighted rows of the matrix, for rows start to stop of `out`."""
    for k in range(start, stop):
        total = out[k]
        for term in range(bounds[k], bounds[k + 1]):
            row, weight = matrix[places[term]], weights[term]
            for j in range(len(total)):
                total[j] += weight * np.int64(row[j])


@unordered
def _within(
    start: int, stop: int, matrix: Any, owners: Ids, offsets: Offsets, places: Ids,
    weights: Floats, out: Floats,
) -> None:  # fmt: skip
    for member in range(start, stop):
        row, group, first, second = matrix[places[member]], owners[member], 0.0, 0.0
        for other in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
            product = np.float64(np.int64(row[np.uint32(places[other])]))
            first += product * weights[other, 0]
            second += product * weights[other, 1]
        out[member, 0], out[member, 1] = first, second


@lean
def _correlate(residuals: Residuals, u: Ids, v: Ids, values: Floats) -> None:
    """Turn the products of pairs into r, by the arithmetic that defines it."""
    factors, squares = residuals.factors, residuals.squares
    for k in range(len(values)):
        a, b, product = u[k], v[k], values[k]
        for c in range(factors.shape[1]):
            product -= factors[a, c] * factors[b, c]
        is_defined = squares[a] > 0 and squares[b] > 0
        values[k] = ratio(product, squares[a], squares[b]) if is_defined else math.nan
