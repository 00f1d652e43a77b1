"""The products of 8-bit codes, generated once for each instruction set that can make them fast.

A *record* holds a column's codes, four to an int32 word, and then its `TRAITS` as float32. A
*panel* holds the records of 64 columns, word by word. One call multiplies six records by a panel in
registers, and compares the results with the rows' levels.
"""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from gpucore.backends.cpu import simd
from gpucore.backends.cpu.simd import F32, I32, I64, LANES, call, load, splat

HEIGHT = 6  # records in one call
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
    shorts = ir.VectorType(_I16, 16)
    factors = _cast(builder, unsigned, _I8), _cast(builder, signed, _I8)
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, *factors)
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pairs, shorts(1)))


def _portable(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Give the same sums, slowly, so that any processor can test any route."""
    for shift in range(0, 32, 8):
        up, down = sums.type(24 - shift), sums.type(24)
        a = builder.lshr(builder.shl(unsigned, up), down)
        sums = builder.add(sums, builder.mul(a, builder.ashr(builder.shl(signed, up), down)))
    return sums


class Route(NamedTuple):
    """One way to add the products of each word's four bytes to its sum."""

    feature: str  # as LLVM names it
    dot: Callable[[Any, Any, Any, Any], Any]
    lanes: int  # words in a register
    n_vectors: int  # registers of sums for each of the six rows
    top: int  # the largest code


ROUTES = {
    "AVX-512 VNNI": Route("avx512vnni", _vpdpbusd, 16, 4, 127),
    "AVX-VNNI": Route("avxvnni", _vpdpbusd, 8, 2, 127),
    "AVX2": Route("avx2", _vpmaddubsw, 8, 2, 90),  # two products must fit 16 bits: 4 top² < 2^15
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
    """Emit the loop over words, and return each row's vectors of sums."""
    words, dot = ir.VectorType(I32, route.lanes), route.dot if is_native(route) else _portable
    places = [I64(k * route.lanes) for k in range(route.n_vectors)]
    sums = [[cgutils.alloca_once_value(builder, words(None)) for _ in places] for _ in rows]
    with cgutils.for_range(builder, n_words) as loop:
        line = builder.gep(panel, [builder.mul(loop.index, I64(LANES))])
        columns = [load(builder, builder.gep(line, [place]), words) for place in places]
        for row, own in zip(rows, sums, strict=True):
            word = splat(builder, builder.load(builder.gep(row, [loop.index])), route.lanes)
            for column, total in zip(columns, own, strict=True):
                builder.store(dot(builder, builder.load(total), column, word), total)
    return [[builder.load(total) for total in own] for own in sums]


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
