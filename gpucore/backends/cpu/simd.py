"""Vector instructions that Numba would not choose by itself, written as portable LLVM IR.

These are callable from compiled code only, index contiguous arrays as if flat, and check no bounds.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

LANES = 64  # values that `passing` compares at once, and the columns of a panel

I32, I64, F32 = ir.IntType(32), ir.IntType(64), ir.FloatType()
_EIGHT = ir.VectorType(ir.DoubleType(), 8)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Register a definition, which callers call without its first argument."""
    return _intrinsic(definition)


def address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """Emit the address of an array's value number `index`."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def load(builder: Any, pointer: Any, kind: Any) -> Any:
    """Emit a load that needs no more alignment than a word has."""
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=4, typ=kind)


def store(builder: Any, value: Any, pointer: Any) -> None:
    """Emit the store that matches `load`."""
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=4)


def shuffle(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    """Emit the vector of the listed lanes."""
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(lanes))(list(lanes)))


def splat(builder: Any, value: Any, count: int) -> Any:
    """Emit a vector of `count` copies."""
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
    return shuffle(builder, single, [0] * count)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call of one of LLVM's own functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Emit a b + c for float32 vectors, fused where the processor can."""
    return call(builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, c)


def magnitudes(builder: Any, values: Any, absolute: Any) -> Any:
    """Emit a vector's magnitudes if `absolute` holds at run time, and else the vector."""
    word, count = I32 if values.type.element == F32 else I64, values.type.count
    kept = splat(builder, builder.lshr(word(-1), builder.zext(absolute, word)), count)
    return builder.bitcast(builder.and_(builder.bitcast(values, kept.type), kept), values.type)


def _fold(builder: Any, pointers: list[Any], n: Any, start: float, term: Any, combine: Any) -> Any:
    """Combine term i into lane i mod 8, in order, and then the lanes as a balanced tree.

    `pointers` holds pairs of an address and its array's type. Terms are taken in float64.
    """

    def terms(first: Any, read: Callable[[Any, Any], Any]) -> Any:
        values = []
        for pointer, array in pointers:
            stored = ir.VectorType(F32, 8) if array.dtype == types.float32 else _EIGHT
            eight = read(builder.gep(pointer, [first]), stored)
            values.append(eight if stored == _EIGHT else builder.fpext(eight, _EIGHT))
        return term(*values)

    def read_tail(pointer: Any, stored: Any) -> Any:
        name = f"llvm.masked.load.v8f{64 if stored == _EIGHT else 32}.p0"
        pointer = builder.bitcast(pointer, stored.as_pointer())
        return call(builder, name, stored, pointer, I32(4), inside, stored(None))

    neutral = _EIGHT([start] * 8)
    lanes = cgutils.alloca_once_value(builder, neutral)
    whole = builder.and_(n, I64(-8))
    with cgutils.for_range_slice(builder, I64(0), whole, I64(8)) as (i, _):
        eight = terms(i, lambda pointer, stored: load(builder, pointer, stored))
        builder.store(combine(builder.load(lanes), eight), lanes)
    places = ir.VectorType(I64, 8)(list(range(8)))
    inside = builder.icmp_signed("<", places, splat(builder, builder.sub(n, whole), 8))
    total = combine(builder.load(lanes), builder.select(inside, terms(whole, read_tail), neutral))
    for count in (8, 4, 2):
        total = combine(*(shuffle(builder, total, range(k, count, 2)) for k in (0, 1)))
    return builder.extract_element(total, I32(0))


@intrinsic
def defined_sum(typing: Any, x: Any, start: Any, n: Any) -> Any:
    """Return S(x[start:start + n]): term i goes to partial sum i mod 8."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, x, args[0], args[1])
        return _fold(builder, [(pointer, x)], args[2], 0.0, lambda values: values, builder.fadd)

    return types.float64(x, types.int64, types.int64), emit


@intrinsic
def extremes(typing: Any, x: Any, start: Any, n: Any) -> Any:
    """Return the lowest and highest of x[start:start + n], skipping NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def extreme(sign: str, neutral: float) -> Any:
            def combine(old: Any, new: Any) -> Any:
                return builder.select(builder.fcmp_ordered(sign, new, old), new, old)

            return _fold(builder, [(pointer, x)], args[2], neutral, lambda values: values, combine)

        pointer = address(context, builder, x, args[0], args[1])
        found = extreme("<", math.inf), extreme(">", -math.inf)
        return context.make_tuple(builder, signature.return_type, found)

    return types.UniTuple(types.float64, 2)(x, types.int64, types.int64), emit


@intrinsic
def shifted_dot(typing: Any, x: Any, start: Any, shift: Any, y: Any, n: Any) -> Any:
    """Return S((x[start:start + n] - shift) * y[:n]), where a gap in x counts as `shift`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = context.get_constant(types.int64, 0)
        pointers = [
            (address(context, builder, x, args[0], args[1]), x),
            (address(context, builder, y, args[3], first), y),
        ]
        shifts = splat(builder, args[2], 8)

        def term(left: Any, right: Any) -> Any:
            is_seen = builder.fcmp_ordered("==", left, left)
            return builder.fmul(builder.fsub(builder.select(is_seen, left, shifts), shifts), right)

        return _fold(builder, pointers, args[4], 0.0, term, builder.fadd)

    return types.float64(x, types.int64, types.float64, y, types.int64), emit


@intrinsic
def centred_dot(typing: Any, x: Any, a: Any, mean_a: Any, b: Any, mean_b: Any, n: Any) -> Any:
    """Return S((x[a:a + n] - mean_a) * (x[b:b + n] - mean_b))."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = [(address(context, builder, x, args[0], args[i]), x) for i in (1, 3)]
        means = [splat(builder, args[i], 8) for i in (2, 4)]

        def term(left: Any, right: Any) -> Any:
            return builder.fmul(builder.fsub(left, means[0]), builder.fsub(right, means[1]))

        return _fold(builder, pointers, args[5], 0.0, term, builder.fadd)

    index, number = types.int64, types.float64
    return number(x, index, number, index, number, index), emit


@intrinsic
def add_products(typing: Any, sums: Any, k: Any, x: Any, a: Any, b: Any, n: Any) -> Any:
    """Carry the partial sums sums[k:k + 8] of S on over x[a:a + n] * x[b:b + n]; 8 divides n."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        carried = address(context, builder, sums, args[0], args[1])
        pointers = [address(context, builder, x, args[2], args[i]) for i in (3, 4)]
        lanes = cgutils.alloca_once_value(builder, load(builder, carried, _EIGHT))
        with cgutils.for_range_slice(builder, I64(0), args[5], I64(8)) as (i, _):
            factors = (load(builder, builder.gep(each, [i]), _EIGHT) for each in pointers)
            builder.store(builder.fadd(builder.load(lanes), builder.fmul(*factors)), lanes)
        store(builder, builder.load(lanes), carried)
        return context.get_dummy_value()

    index = types.int64
    return types.void(sums, index, x, index, index, index), emit


@intrinsic
def passing(typing: Any, x: Any, i: Any, level: Any, absolute: Any) -> Any:
    """Set bit k of 64 where x[i + k], or its magnitude, reaches `level` rounded to x's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = ir.VectorType(context.get_data_type(x.dtype), LANES)
        values = load(builder, address(context, builder, x, args[0], args[1]), floats)
        values, levels = magnitudes(builder, values, args[3]), splat(builder, args[2], LANES)
        return builder.bitcast(builder.fcmp_ordered(">=", values, levels), I64)

    return types.int64(x, types.int64, x.dtype, types.boolean), emit


@intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    """Return the position of the lowest set bit of a non-zero mask."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def highest_bit(typing: Any, mask: Any) -> Any:
    """Return the position of the highest set bit of a non-zero mask."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(I64(63), builder.ctlz(args[0], cgutils.true_bit))

    return types.int64(types.int64), emit
