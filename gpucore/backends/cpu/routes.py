"""The products of 8-bit codes, generated once for each instruction set that can make them fast.

A *record* holds a column's codes, four to an int32 word, and then its `TRAITS` as float32. A
*panel* holds the records of 64 columns, word by word. One call multiplies six records by a panel in
registers, and compares the results with the rows' levels.

AVX2 would need a second multiplication to widen its products, so its route is *narrow*: it adds
them in 16 bits, a half word apart, for `BLOCK` words at a time. These sums may wrap around on the
way, as long as they end in range. A record then has a word for each block to start from.
"""

from collections.abc import Callable
from functools import cache, reduce
from itertools import chain
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from gpucore.backends.cpu import simd
from gpucore.backends.cpu.simd import F32, I32, I64, LANES, call, load, splat

HEIGHT = 6  # records in one call
BLOCK = 16  # words
# What one code is worth; the sum of the codes; the code that stands for 0; what rounding can cost.
STEP, TOTAL, ZERO, ERROR = range(TRAITS := 4)

_I8, _I16 = ir.IntType(8), ir.IntType(16)


def _cast(builder: Any, vector: Any, element: Any) -> Any:
    size = vector.type.count * vector.type.element.width
    return builder.bitcast(vector, ir.VectorType(element, size // element.width))


def _vpdpbusd(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    if binding.llvm_version_info[0] >= 22:  # earlier ones take the bytes as words
        unsigned, signed = _cast(builder, unsigned, _I8), _cast(builder, signed, _I8)
    name = f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}"
    return call(builder, name, sums.type, sums, unsigned, signed)


def _vpmaddubsw(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    factors = _cast(builder, unsigned, _I8), _cast(builder, signed, _I8)
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.ub.sw", sums.type, *factors))


def _portable(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Give the same sums, slowly, so that any processor can test any route."""
    unsigned, signed = (builder.bitcast(codes, sums.type) for codes in (unsigned, signed))
    for shift in range(0, width := sums.type.element.width, 8):
        up, down = sums.type(width - 8 - shift), sums.type(width - 8)
        a = builder.lshr(builder.shl(unsigned, up), down)
        sums = builder.add(sums, builder.mul(a, builder.ashr(builder.shl(signed, up), down)))
    return sums


class Route(NamedTuple):
    """One way to add the products of each word's four bytes to its sum."""

    feature: str  # as LLVM names it
    dot: Callable[[Any, Any, Any, Any], Any]
    lanes: int  # words in a register
    n_vectors: int  # registers of sums for each of the six rows
    is_narrow: bool = False


ROUTES = {
    "AVX-512 VNNI": Route("avx512vnni", _vpdpbusd, 16, 4),
    "AVX-VNNI": Route("avxvnni", _vpdpbusd, 8, 2),
    "AVX2": Route("avx2", _vpmaddubsw, 8, 2, True),
}


@cache
def is_native(route: Route) -> bool:
    """Tell whether Numba compiles for this instruction set. Its disk cache is keyed likewise."""
    return f"+{route.feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def best_route() -> Route | None:
    """Return the fastest route on this processor, if it has any."""
    return next(filter(is_native, ROUTES.values()), None)


def tag(route: Route) -> tuple[int, ...]:
    """Return a value whose type names the route, so that each is compiled and cached apart."""
    return (0,) * (list(ROUTES.values()).index(route) + 1)


@simd.intrinsic
def multiply(
    typing: Any, tag: Any, records: Any, nodes: Any, k: Any, panels: Any, panel: Any,
    absolute: Any, levels: Any, out: Any, line: Any,
) -> Any:  # fmt: skip
    """Write six lines of 64 bounds from `out[line]` on, for nodes[k:k + 6] and one panel.

    Bit i of the result is set if a bound in line i reaches levels[k + i].
    """
    route = list(ROUTES.values())[len(tag) - 1]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def at(position: int, *factors: Any, plus: int = 0) -> Any:
            index = builder.add(reduce(builder.mul, factors), I64(plus))
            return simd.address(context, builder, signature.args[position], args[position], index)

        size = builder.extract_value(
            context.make_array(records)(context, builder, args[1]).shape, 1
        )
        n_words = builder.sub(size, I64(TRAITS))
        own = [builder.zext(builder.load(at(2, args[3], plus=i)), I64) for i in range(HEIGHT)]
        rows = [at(1, node, size) for node in own]
        limits = [builder.load(at(7, args[3], plus=i)) for i in range(HEIGHT)]
        columns, lines = at(4, args[5], size, I64(LANES)), at(8, args[9], I64(LANES))
        mask = cgutils.alloca_once_value(builder, I64(0))
        stride = I64(route.lanes * route.n_vectors)
        with cgutils.for_range_slice(builder, I64(0), I64(LANES), stride) as (left, _):
            part = builder.gep(columns, [left])
            sums = _accumulate(builder, route, rows, part, n_words)
            traits = builder.gep(part, [builder.mul(n_words, I64(LANES))])
            for i, row in enumerate(rows):
                bounds = _bounds(builder, sums[i], builder.gep(row, [n_words]), traits, args[6])
                bit = _write(builder, bounds, builder.gep(lines, [left]), i, limits[i])
                builder.store(builder.or_(builder.load(mask), bit), mask)
        return builder.load(mask)

    index = types.int64
    return index(tag, records, nodes, index, panels, index, types.boolean, levels, out, index), emit


def _accumulate(builder: Any, route: Route, rows: list[Any], panel: Any, n_words: Any) -> Any:
    """Emit the loops over a record's words, and return each row's vectors of sums."""
    words = ir.VectorType(I32, route.lanes)
    if not route.is_narrow:
        return _add_words(builder, route, rows, panel, I64(0), n_words, [words(None)] * HEIGHT)
    n_blocks = builder.udiv(builder.add(n_words, I64(BLOCK)), I64(BLOCK + 1))
    n_codes = builder.sub(n_words, n_blocks)
    totals = _variables(builder, route, [words(None)] * HEIGHT)
    with cgutils.for_range(builder, n_blocks) as loop:
        first, place = builder.mul(loop.index, I64(BLOCK)), builder.add(n_codes, loop.index)
        last = call(builder, "llvm.smin.i64", I64, builder.add(first, I64(BLOCK)), n_codes)
        starts = [_cast(builder, _word(builder, route, row, place), _I16) for row in rows]
        sums = _add_words(builder, route, rows, panel, first, last, starts)
        for total, halves in zip(chain(*totals), chain(*sums), strict=True):
            builder.store(builder.add(builder.load(total), _widened(builder, route, halves)), total)
    return [[builder.load(total) for total in own] for own in totals]


def _add_words(
    builder: Any, route: Route, rows: list[Any], panel: Any, first: Any, last: Any, starts: Any
) -> Any:
    words, dot = ir.VectorType(I32, route.lanes), route.dot if is_native(route) else _portable
    places = [I64(k * route.lanes) for k in range(route.n_vectors)]
    sums = _variables(builder, route, starts)
    with cgutils.for_range(builder, last, start=first) as loop:
        line = builder.gep(panel, [builder.mul(loop.index, I64(LANES))])
        columns = [load(builder, builder.gep(line, [place]), words) for place in places]
        for row, own in zip(rows, sums, strict=True):
            word = _word(builder, route, row, loop.index)
            for column, total in zip(columns, own, strict=True):
                builder.store(dot(builder, builder.load(total), column, word), total)
    return [[builder.load(total) for total in own] for own in sums]


def _variables(builder: Any, route: Route, starts: list[Any]) -> list[list[Any]]:
    return [[cgutils.alloca_once_value(builder, s) for _ in range(route.n_vectors)] for s in starts]


def _word(builder: Any, route: Route, row: Any, place: Any) -> Any:
    return splat(builder, builder.load(builder.gep(row, [place])), route.lanes)


def _widened(builder: Any, route: Route, halves: Any) -> Any:
    """Emit the sum of each word's two halves."""
    words = _cast(builder, halves, I32)
    if is_native(route):
        return call(builder, "llvm.x86.avx2.pmadd.wd", words.type, halves, halves.type(1))
    half = words.type(16)
    return builder.add(builder.ashr(words, half), builder.ashr(builder.shl(words, half), half))


def _bounds(builder: Any, sums: list[Any], row: Any, panel: Any, absolute: Any) -> list[Any]:
    """Emit step_a step_b |sum - total_a zero_b| + error_a + error_b, given where traits start."""
    lanes = sums[0].type.count
    floats, bounds = ir.VectorType(F32, lanes), []
    step, total, error = (
        splat(builder, load(builder, builder.gep(row, [I64(trait)]), F32), lanes)
        for trait in (STEP, TOTAL, ERROR)
    )
    for k, vector in enumerate(sums):
        steps, zeros, errors = (
            load(builder, builder.gep(panel, [I64(trait * LANES + k * lanes)]), floats)
            for trait in (STEP, ZERO, ERROR)
        )
        value = simd.multiply_add(
            builder, builder.fneg(total), zeros, builder.sitofp(vector, floats)
        )
        value = simd.magnitudes(builder, builder.fmul(value, steps), absolute)
        bounds.append(simd.multiply_add(builder, value, step, builder.fadd(errors, error)))
    return bounds


def _write(builder: Any, bounds: list[Any], lines: Any, row: int, level: Any) -> Any:
    """Emit the stores of one row's bounds, and return its bit: set if any reaches `level`."""
    lanes = bounds[0].type.count
    for k, vector in enumerate(bounds):
        simd.store(builder, vector, builder.gep(lines, [I64(row * LANES + k * lanes)]))
    highest = reduce(lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), bounds)
    passes = builder.fcmp_ordered(">=", highest, splat(builder, level, lanes))
    any_passes = cgutils.is_true(builder, builder.bitcast(passes, ir.IntType(lanes)))
    return builder.shl(builder.zext(any_passes, I64), I64(row))
