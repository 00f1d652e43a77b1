"""The screen of long columns on x86: products of 16-bit codes, twice as fast as those of float32.

Each *run* of 512 samples of a centred column is scaled to a length just under 2^15 and rounded.
By Cauchy-Schwarz, a sum of products then fits 32 bits, and it is exact.
"""

import math
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpucore.backends.cpu import routes, simd
from gpucore.backends.cpu.columns import first_stored, load_rows
from gpucore.backends.cpu.products import CHUNK, ProductScreen
from gpucore.backends.cpu.screen import Tile
from gpucore.backends.cpu.simd import I32, I64, centred_dot
from gpucore.backends.interface import Columns
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import lean
from gpucore.runtime.memory import aligned_zeros

RUN = 512

_LENGTH = 2.0**15 - 2
_ERROR = 0.5 * math.sqrt(RUN) / _LENGTH  # the length of what rounding takes from a unit column
_WIDTH = 4  # columns of a tile of sums, whose rows fill the other registers
_CACHED_COLUMNS = 96  # whose chunks stay in the second-level cache
_STRIDE = CHUNK + 32  # codes; a power of two would put all columns in the same cache sets


class LongScreen(ProductScreen):
    """Inner products of unit columns without gaps."""

    def __init__(self, columns: Columns, signed: bool, route: routes.Route) -> None:
        super().__init__(columns, signed)
        self.slack = 2 * _ERROR + _ERROR**2 + 2.0**-20 + columns.n_samples * 2.0**-50
        self._tile_rows = (0,) * (route.lanes // _WIDTH)  # compiled code sees its length

    def sums(self, rows: Ids, columns: Ids, top: int, bottom: int) -> Tile:
        left = _new_pack(len(rows))
        right = left if rows is columns else _new_pack(len(columns))
        total, x = np.zeros((len(left[0]), len(right[0]))), np.empty(CHUNK)
        tile = np.empty(len(self._tile_rows) * _WIDTH, np.int32)
        for first in range(top, bottom, CHUNK):
            size = min(CHUNK, bottom - first)
            _pack(self.columns, rows, first, x[:size], *left)
            if right is not left:
                _pack(self.columns, columns, first, x[:size], *right)
            _multiply(self._tile_rows, *left, *right, -(-size // RUN), right is left, tile, total)
        return total[: len(rows), : len(columns)]


def _new_pack(count: int) -> tuple[Any, Floats]:
    """Allocate the codes of whole tiles, and what one code of each run is worth."""
    count = -(-count // _WIDTH) * _WIDTH
    return aligned_zeros((count, _STRIDE), np.int16), np.zeros((count, CHUNK // RUN))


@lean
def _pack(columns: Columns, nodes: Ids, top: int, x: Floats, codes: Any, steps: Floats) -> None:
    for k in range(len(nodes)):
        node = np.int64(nodes[k])
        load_rows(columns, node, top, first_stored(columns, node, top), x)
        mean, squares = columns.mean[node], columns.squares[node]
        for first in range(0, len(x), RUN):
            run, out = x[first : first + RUN], codes[k, first : first + RUN]
            length = math.sqrt(centred_dot(run, 0, mean, 0, mean, len(run)))
            size = len(run) if length > 0 and squares > 0 else 0  # which leaves NaN out too
            scale = _LENGTH / length
            for i in range(size):
                out[i] = np.int32(np.rint((run[i] - mean) * scale))
            for i in range(size, RUN):
                out[i] = 0
            steps[k, first // RUN] = 1 / (scale * math.sqrt(squares)) if size else 0.0


@lean
def _multiply(
    tile_rows: Any, left: Any, left_steps: Floats, right: Any, right_steps: Floats, n_runs: int,
    is_triangle: bool, tile: Ids, total: Floats,
) -> None:  # fmt: skip
    """Add the products of two packs to `total`; of a triangle, those from the diagonal on."""
    for first in range(0, len(right), _CACHED_COLUMNS):
        last = min(first + _CACHED_COLUMNS, len(right))
        for top in range(0, len(left), len(tile_rows)):
            start = max(first, top - top % _WIDTH) if is_triangle else first
            for column in range(start, last, _WIDTH):
                for run in range(n_runs):
                    a, b = top * _STRIDE + run * RUN, column * _STRIDE + run * RUN
                    _multiply_runs(tile_rows, left, a, right, b, tile)
                    for i in range(len(tile_rows)):
                        sums, step = total[np.uint64(top + i)], left_steps[np.uint64(top + i), run]
                        for j in range(_WIDTH):
                            k = np.uint64(column + j)
                            sums[k] += tile[i * _WIDTH + j] * step * right_steps[k, run]


@simd.intrinsic
def _multiply_runs(
    typing: Any, tile_rows: Any, left: Any, a: Any, right: Any, b: Any, tile: Any
) -> Any:
    """Write a tile of inner products, of the runs at left[a] and right[b] and those below them."""
    lanes = len(tile_rows) * _WIDTH
    words, codes = ir.VectorType(I32, lanes), ir.VectorType(ir.IntType(16), 2 * lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def read(position: int, sample: Any, count: int) -> list[Any]:
            first = builder.add(args[position + 1], sample)
            start = simd.address(context, builder, signature.args[position], args[position], first)
            places = (builder.gep(start, [I64(k * _STRIDE)]) for k in range(count))
            return [simd.load(builder, place, codes) for place in places]

        def add_neighbours(first: Any, second: Any) -> Any:
            picks = (words(list(range(k, 2 * lanes, 2))) for k in (0, 1))
            return builder.add(*(builder.shuffle_vector(first, second, pick) for pick in picks))

        sums = [cgutils.alloca_once_value(builder, words(None)) for _ in range(lanes)]
        with cgutils.for_range_slice(builder, I64(0), I64(RUN), I64(2 * lanes)) as (i, _):
            pairs = product(read(1, i, len(tile_rows)), read(3, i, _WIDTH))
            for total, pair in zip(sums, pairs, strict=True):
                builder.store(builder.add(builder.load(total), _pair_sums(builder, *pair)), total)
        vectors = [builder.load(total) for total in sums]
        while len(vectors) > 1:
            vectors = list(map(add_neighbours, vectors[::2], vectors[1::2]))
        simd.store(builder, vectors[0], simd.address(context, builder, tile, args[5], I64(0)))
        return context.get_dummy_value()

    return types.void(tile_rows, left, types.int64, right, types.int64, tile), emit


def _pair_sums(builder: Any, a: Any, b: Any) -> Any:
    """Emit the sums of neighbouring products, in the form that LLVM turns into one instruction."""
    count = a.type.count
    wide = ir.VectorType(I32, count)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    return builder.add(*(simd.shuffle(builder, products, range(k, count, 2)) for k in (0, 1)))
