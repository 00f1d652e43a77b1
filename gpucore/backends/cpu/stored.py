"""Cross products that are computed when asked for, from codes that take three bytes each."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends.cpu.chunks import Bytes, Chunk, add_products, new_panel, vnni_tag
from gpucore.backends.cpu.gram import HostProducts
from gpucore.backends.cpu.simd import LANES
from gpucore.backends.interface import Backend
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import lean
from gpucore.runtime.threads import stream


class StoredProducts(HostProducts):
    """The results of `MatrixProducts` in linear memory."""

    def __init__(self, backend: Backend, blocks: Iterable[Any], places: Ids) -> None:
        self.backend, self.places = backend, places
        self._chunks = [Chunk.of(block, places) for block in blocks]
        self.n_samples = sum(chunk.height for chunk in self._chunks)
        self.pair_cost = max(sum(len(chunk.codes) for chunk in self._chunks) // len(places), 1)
        self.totals = sum(chunk.totals for chunk in self._chunks)[places].astype(np.float64)
        self.squares = self.entries(places, places)

    def entries(self, u: Ids, v: Ids) -> Floats:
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
        weights = sparse.csr_array(weights, dtype=np.float64)[np.argsort(self.places)]
        total = np.zeros(weights.shape)
        for part in stream(partial(_times, weights), self._chunks, self.backend.n_threads):
            total += part
        return total[self.places]


def _times(weights: Any, chunk: Chunk) -> Floats:
    """Return X^T (X W) for one chunk X."""
    scores, out = np.zeros((chunk.height, weights.shape[1])), np.zeros(weights.shape)
    terms = weights.indptr.astype(np.int64), weights.indices.astype(np.int32), weights.data
    _there_and_back(chunk, *terms, scores, out)
    return out


@lean
def _there_and_back(
    chunk: Chunk, bounds: Offsets, targets: Ids, weights: Floats, scores: Floats, out: Floats
) -> None:
    starts, rows, codes = chunk.starts, chunk.rows, chunk.codes
    for place in range(len(out)):
        for term in range(bounds[place], bounds[place + 1]):
            for i in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
                scores[rows[i], np.uint32(targets[term])] += weights[term] * codes[i]
    for place in range(len(out)):
        total = out[place]
        for i in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
            score, code = scores[rows[i]], np.float64(codes[i])
            for k in range(len(total)):
                total[k] += code * score[k]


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
