"""Cross products that are computed when asked for, from codes that take three bytes each."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends.cpu.chunks import Bytes, Chunk, add_products, new_panel, vnni_tag
from gpucore.backends.cpu.gram import HostProducts
from gpucore.backends.cpu.simd import LANES
from gpucore.backends.interface import Backend, Clusters
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import lean
from gpucore.runtime.threads import stream

_PANEL_GAIN = 16  # entries that a panel gives in the time of a single one


class StoredProducts(HostProducts):
    """The results of `MatrixProducts` in linear memory."""

    def __init__(self, backend: Backend, blocks: Iterable[Any], places: Ids) -> None:
        self.backend, self.places = backend, places
        self._chunks = [Chunk.of(block, places) for block in blocks]
        self.pair_cost = max(sum(len(chunk.codes) for chunk in self._chunks) // len(places), 1)
        self.totals = np.sum([chunk.totals[places] for chunk in self._chunks], 0, np.float64)
        distinct = np.unique(places)
        self.squares = self.entries(distinct, distinct)[places]

    def entries(self, u: Ids, v: Ids) -> Floats:
        (rows, i), (columns, j) = (np.unique(ends, return_inverse=True) for ends in (u, v))
        if len(rows) * (len(columns) + LANES) < _PANEL_GAIN * len(u):
            return self.lines(rows, columns)[0][i, j].astype(np.float64)
        out = np.zeros(len(u))
        for chunk in self._chunks:
            _add_pairs(chunk, u, v, np.zeros(chunk.height, np.uint8), out)
        return out

    def lines(self, rows: Ids, columns: Ids) -> tuple[Any, Ids, Ids]:
        matrix, panel = np.zeros((len(rows), len(columns) + LANES), np.uint64), new_panel()
        for chunk in self._chunks:
            for left in range(0, len(columns), LANES):
                add_products(vnni_tag(), chunk, rows, columns[left:][:LANES], panel, matrix, left)
        return matrix, np.arange(len(rows), dtype=np.int32), np.arange(len(columns), dtype=np.int32)

    def times(self, weights: Any) -> Floats:
        weights = sparse.csc_array(weights, dtype=np.float64)
        terms = weights.indptr.astype(np.int64), self.places[weights.indices], weights.data

        def multiply(chunk: Chunk) -> Floats:
            scores = np.zeros((chunk.height, weights.shape[1]))
            out = np.zeros((len(chunk.totals), weights.shape[1]))
            _times(chunk, *terms, scores, out)
            return out

        return self._total(multiply)[self.places]

    def within(self, groups: Clusters, weights: Floats) -> Floats:
        def multiply(chunk: Chunk) -> Floats:
            scores, out = np.empty((chunk.height, 2)), np.empty(weights.shape)
            _within(chunk, groups.offsets, self.places[groups.members], weights, scores, out)
            return out

        return self._total(multiply)

    def _total(self, function: Callable[[Chunk], Floats]) -> Any:
        return sum(stream(function, self._chunks, min(self.backend.n_threads, len(self._chunks))))


@lean
def _times(
    chunk: Chunk, bounds: Offsets, places: Ids, weights: Floats, scores: Floats, out: Floats
) -> None:
    """Write X W to `scores`, and X^T X W to `out`. Both start as zeros."""
    starts, rows, codes = chunk.starts, chunk.rows, chunk.codes
    for k in range(len(bounds) - 1):
        for term in range(bounds[k], bounds[k + 1]):
            for i in range(np.uint64(starts[places[term]]), np.uint64(starts[places[term] + 1])):
                scores[rows[i], k] += weights[term] * codes[i]
    for place in range(len(out)):
        total = out[place]
        for i in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
            score, code = scores[rows[i]], np.float64(codes[i])
            for k in range(len(total)):
                total[k] += code * score[k]


@lean
def _within(
    chunk: Chunk, offsets: Offsets, places: Ids, weights: Floats, scores: Floats, out: Floats
) -> None:
    """The same for one group after another, and for its members alone."""
    starts, rows, codes = chunk.starts, chunk.rows, chunk.codes
    for group in range(len(offsets) - 1):
        for row in range(chunk.height):
            scores[row, 0] = scores[row, 1] = 0.0
        for member in range(offsets[group], offsets[group + 1]):
            place, first, second = places[member], weights[member, 0], weights[member, 1]
            for i in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
                scores[rows[i], 0] += first * codes[i]
                scores[rows[i], 1] += second * codes[i]
        for member in range(offsets[group], offsets[group + 1]):
            place, first, second = places[member], 0.0, 0.0
            for i in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
                first += scores[rows[i], 0] * codes[i]
                second += scores[rows[i], 1] * codes[i]
            out[member, 0], out[member, 1] = first, second


@lean
def _add_pairs(chunk: Chunk, u: Ids, v: Ids, column: Bytes, out: Floats) -> None:
    """Add the chunk's share of each pair's product. `column` is zeros, before and after."""
    starts, rows, codes = chunk.starts, chunk.rows, chunk.codes
    for k in range(len(out)):
        first, last = np.uint64(starts[u[k]]), np.uint64(starts[u[k] + 1])
        if k == 0 or u[k - 1] != u[k]:
            for i in range(first, last):
                column[rows[i]] += codes[i]
        total = 0
        for i in range(np.uint64(starts[v[k]]), np.uint64(starts[v[k] + 1])):
            total += np.int64(column[rows[i]]) * codes[i]
        out[k] += total
        if k + 1 == len(out) or u[k + 1] != u[k]:
            for i in range(first, last):
                column[rows[i]] = 0
