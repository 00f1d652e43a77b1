"""Exact products of sparse codes, a block of rows at a time.

Up to 64 columns are expanded to a dense *panel*, with a line of 64 bytes for each row. Each stored
code of another column then multiplies one line. So a pair costs as much as its emptier column
holds, provided that the fuller one is in the panel.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from gpucore.backends.cpu import routes, simd
from gpucore.backends.cpu.simd import I32, I64, LANES
from gpucore.data.inputs.blocks import BLOCK_ROWS
from gpucore.runtime.dtypes import Ids, Offsets
from gpucore.runtime.jit import lean
from gpucore.runtime.memory import aligned_zeros
from gpucore.runtime.prefetch import prefetch

Bytes = NDArray[np.uint8]

_GROUP = 4  # codes in a word, which one step multiplies
_AHEAD = 8  # columns between the prefetch of their sums and the use
_I8, _I16 = ir.IntType(8), ir.IntType(16)
_VNNI = routes.ROUTES["AVX-512 VNNI"]
# The lane in which `_add_by_words` leaves each column's sum.
_WORD_LANES = np.arange(LANES).reshape(4, 4, 4).transpose(1, 0, 2).ravel().tolist()


class Chunk(NamedTuple):
    """A block of codes by columns. Codes of 0 pad each column to whole words."""

    starts: Offsets  # of the column at each place, and the end of the last
    rows: NDArray[np.uint16]
    codes: Bytes
    totals: Offsets
    height: int

    @classmethod
    def of(cls, block: Any, places: Ids) -> "Chunk":
        """Transpose a CSR block, and move column j to `places[j]`."""
        size = int(places.max()) + 1
        counts = np.zeros(size + 1, np.int64)
        _count(block.indices, places, counts[1:])
        starts = np.cumsum(-(-counts // _GROUP) * _GROUP)
        stored = np.zeros(starts[-1], np.uint16), np.zeros(starts[-1], np.uint8)
        chunk = cls(starts, *stored, np.zeros(size, np.int64), block.shape[0])
        _transpose(block.indptr, block.indices, block.data, places, starts.copy(), chunk)
        return chunk


def new_panel() -> Bytes:
    """Allocate a panel of zeros."""
    return aligned_zeros((BLOCK_ROWS * LANES,), np.uint8)


def vnni_tag() -> tuple[int, ...]:
    """Return a value whose type says whether to use VNNI, so that both ways are cached apart."""
    return (0,) if routes.is_native(_VNNI) else ()


@lean
def _count(indices: Ids, places: Ids, counts: Offsets) -> None:
    for column in indices:
        counts[np.uint32(places[np.uint32(column)])] += 1


@lean
def _transpose(
    indptr: Ids, indices: Ids, codes: Bytes, places: Ids, cursors: Offsets, chunk: Chunk
) -> None:
    for row in range(chunk.height):
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            place = np.uint32(places[np.uint32(indices[i])])
            slot = np.uint64(cursors[place])
            chunk.rows[slot], chunk.codes[slot] = row, codes[i]
            cursors[place] += 1
    for k in range(len(chunk.totals)):
        total = 0
        for i in range(np.uint64(chunk.starts[k]), np.uint64(chunk.starts[k + 1])):
            total += chunk.codes[i]
        chunk.totals[k] = total


@lean
def add_products(
    tag: Any, chunk: Chunk, rows: Ids, columns: Ids, panel: Bytes, out: Any, corner: int
) -> None:
    """Add the products of some places with up to 64 others to a matrix, from its flat `corner` on.

    A line of 64 sums is written for each of `rows`. The panel holds zeros, before and after.
    """
    starts, step = chunk.starts, out.shape[1]
    _expand(chunk, columns, panel, 1)
    for k in range(len(rows)):
        for lane in range(0, LANES, 64 // out.itemsize):
            prefetch(out, corner + (k + _AHEAD) * step + lane)
        start, stop = starts[rows[k]], starts[rows[k] + 1]
        if start < stop:
            _add_line(tag, chunk.rows, chunk.codes, start, stop, panel, out, corner + k * step)
    _expand(chunk, columns, panel, 0)


@lean
def _expand(chunk: Chunk, columns: Ids, panel: Bytes, factor: int) -> None:
    for lane in range(len(columns)):
        start, stop = chunk.starts[columns[lane]], chunk.starts[columns[lane] + 1]
        for i in range(stop - 1, start - 1, -1):  # backwards, since the padding points to row 0
            slot = np.uint64(i)
            panel[np.uint64(chunk.rows[slot] * LANES + lane)] = chunk.codes[slot] * factor


@simd.intrinsic
def _add_line(
    typing: Any, tag: Any, rows: Any, codes: Any, start: Any, stop: Any, panel: Any, out: Any,
    place: Any,
) -> Any:  # fmt: skip
    """Add codes[i] times the panel's line rows[i], for i from start to stop, to `out[place]` on."""
    has_vnni = len(tag) > 0

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def at(position: int, index: Any) -> Any:
            return simd.address(context, builder, signature.args[position], args[position], index)

        def line(i: Any, k: int) -> Any:
            row = builder.zext(builder.load(at(1, builder.add(i, I64(k)))), I64)
            pointer = at(5, builder.mul(row, I64(LANES)))
            return simd.load(builder, pointer, ir.VectorType(_I8, LANES))

        sums = cgutils.alloca_once_value(builder, ir.VectorType(I32, LANES)(None))
        with cgutils.for_range_slice(builder, args[3], args[4], I64(_GROUP)) as (i, _):
            lines = [line(i, k) for k in range(_GROUP)]
            if has_vnni:
                word = simd.load(builder, at(2, i), I32)
                total = _add_by_words(builder, builder.load(sums), lines, word)
            else:
                factors = [builder.load(at(2, builder.add(i, I64(k)))) for k in range(_GROUP)]
                total = _add_by_halves(builder, builder.load(sums), lines, factors)
            builder.store(total, sums)
        total = builder.load(sums)
        if has_vnni:
            total = simd.shuffle(builder, total, _WORD_LANES)
        wide = ir.VectorType(ir.IntType(out.dtype.bitwidth), LANES)
        before = simd.load(builder, at(6, args[7]), wide)
        simd.store(builder, builder.add(before, builder.zext(total, wide)), at(6, args[7]))
        return context.get_dummy_value()

    index = types.int64
    return types.void(tag, rows, codes, index, index, panel, out, index), emit


def _add_by_halves(builder: Any, sums: Any, lines: list[Any], factors: list[Any]) -> Any:
    """Emit the step for any processor. Four products of codes add up to less than 2^16."""
    halves = ir.VectorType(_I16, LANES)
    total = halves(None)
    for line, factor in zip(lines, factors, strict=True):
        factors_of_line = simd.splat(builder, builder.zext(factor, _I16), LANES)
        total = builder.add(total, builder.mul(builder.zext(line, halves), factors_of_line))
    return builder.add(sums, builder.zext(total, sums.type))


def _add_by_words(builder: Any, sums: Any, lines: list[Any], word: Any) -> Any:
    """Emit the step for AVX-512 VNNI, which takes the four codes of a column as one word."""
    words, factors = ir.VectorType(I32, _VNNI.lanes), simd.splat(builder, word, _VNNI.lanes)
    parts: list[Any] = []
    upper, lower = _interleaved(builder, *lines[:2]), _interleaved(builder, *lines[2:])
    for pairs in zip(upper, lower, strict=True):
        halves = (builder.bitcast(pair, ir.VectorType(_I16, LANES // 2)) for pair in pairs)
        for columns in _interleaved(builder, *halves):
            first = len(parts) * _VNNI.lanes
            before = simd.shuffle(builder, sums, range(first, first + _VNNI.lanes))
            parts.append(_VNNI.dot(builder, before, builder.bitcast(columns, words), factors))
    return _joined(builder, _joined(builder, *parts[:2]), _joined(builder, *parts[2:]))


def _interleaved(builder: Any, a: Any, b: Any) -> list[Any]:
    """Interleave the low halves of each 16 bytes, and the high ones, as x86 does in one step."""
    count, span = a.type.count, 128 // a.type.element.width
    results = []
    for half in np.arange(count).reshape(-1, 2, span // 2).transpose(1, 0, 2):
        lanes = np.stack([half, half + count], axis=-1).ravel().tolist()
        results.append(builder.shuffle_vector(a, b, ir.VectorType(I32, count)(lanes)))
    return results


def _joined(builder: Any, a: Any, b: Any) -> Any:
    count = 2 * a.type.count
    return builder.shuffle_vector(a, b, ir.VectorType(I32, count)(list(range(count))))
