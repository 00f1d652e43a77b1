"""Vector instructions that Numba would not choose by itself, written as portable LLVM IR.

These are callable from compiled code only, take flat contiguous arrays, and check no bounds.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

LANES = 64  # values that `passing` compares at once

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_EIGHT = ir.VectorType(ir.DoubleType(), 8)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Register a definition, which callers call without its first argument."""
    return _intrinsic(definition)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _load(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=4, typ=vector)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(lanes))


def _splat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return _shuffle(builder, single, [0] * count)


def _fold(builder: Any, addresses: list[Any], n: Any, start: float, term: Any, combine: Any) -> Any:
    """Combine term i into lane i mod 8, in order, and then the lanes as a balanced tree."""
    neutral = _EIGHT([start] * 8)
    lanes = cgutils.alloca_once_value(builder, neutral)
    whole = builder.and_(n, _I64(-8))
    with cgutils.for_range_slice(builder, _I64(0), whole, _I64(8)) as (i, _):
        values = [_load(builder, builder.gep(address, [i]), _EIGHT) for address in addresses]
        builder.store(combine(builder.load(lanes), term(*values)), lanes)

    places = ir.VectorType(_I64, 8)(list(range(8)))
    inside = builder.icmp_signed("<", places, _splat(builder, builder.sub(n, whole), 8))
    signature = ir.FunctionType(_EIGHT, [_EIGHT.as_pointer(), _I32, inside.type, _EIGHT])
    masked_load = cgutils.get_or_insert_function(
        builder.module, signature, "llvm.masked.load.v8f64.p0"
    )
    tails = [builder.bitcast(builder.gep(a, [whole]), _EIGHT.as_pointer()) for a in addresses]
    values = [builder.call(masked_load, [tail, _I32(8), inside, neutral]) for tail in tails]
    total = combine(builder.load(lanes), builder.select(inside, term(*values), neutral))
    for count in (8, 4, 2):
        total = combine(*(_shuffle(builder, total, list(range(k, count, 2))) for k in (0, 1)))
    return builder.extract_element(total, _I32(0))


@intrinsic
def defined_sum(typing: Any, x: Any, start: Any, n: Any) -> Any:
    """Return S(x[start:start + n]): term i goes to partial sum i mod 8."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, x, args[0], args[1])
        return _fold(builder, [address], args[2], 0.0, lambda values: values, builder.fadd)

    return types.float64(x, types.int64, types.int64), emit


@intrinsic
def extremes(typing: Any, x: Any, start: Any, n: Any) -> Any:
    """Return the lowest and highest of x[start:start + n], skipping NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def extreme(sign: str, neutral: float) -> Any:
            def combine(old: Any, new: Any) -> Any:
                return builder.select(builder.fcmp_ordered(sign, new, old), new, old)

            return _fold(builder, [address], args[2], neutral, lambda values: values, combine)

        address = _address(context, builder, x, args[0], args[1])
        found = extreme("<", math.inf), extreme(">", -math.inf)
        return context.make_tuple(builder, signature.return_type, found)

    return types.UniTuple(types.float64, 2)(x, types.int64, types.int64), emit


@intrinsic
def centred_dot(typing: Any, x: Any, a: Any, mean_a: Any, b: Any, mean_b: Any, n: Any) -> Any:
    """Return S((x[a:a + n] - mean_a) * (x[b:b + n] - mean_b))."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = [_address(context, builder, x, args[0], args[i]) for i in (1, 3)]
        means = [_splat(builder, args[i], 8) for i in (2, 4)]

        def term(left: Any, right: Any) -> Any:
            return builder.fmul(builder.fsub(left, means[0]), builder.fsub(right, means[1]))

        return _fold(builder, addresses, args[5], 0.0, term, builder.fadd)

    index, number = types.int64, types.float64
    return number(x, index, number, index, number, index), emit


@intrinsic
def passing(typing: Any, x: Any, i: Any, levels: Any, j: Any, cap: Any, absolute: Any) -> Any:
    """Set bit k of 64 where x[i + k], or its magnitude, reaches min(levels[j + k], cap)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = ir.VectorType(context.get_data_type(x.dtype), LANES)
        word = ir.IntType(x.dtype.bitwidth)
        words = ir.VectorType(word, LANES)
        kept_bits = builder.lshr(word(-1), builder.zext(args[5], word))
        values = _load(builder, _address(context, builder, x, args[0], args[1]), words)
        values = builder.bitcast(builder.and_(values, _splat(builder, kept_bits, LANES)), floats)
        level = _load(builder, _address(context, builder, levels, args[2], args[3]), floats)
        limit = _splat(builder, args[4], LANES)
        level = builder.select(builder.fcmp_ordered("<", level, limit), level, limit)
        return builder.bitcast(builder.fcmp_ordered(">=", values, level), _I64)

    return types.int64(x, types.int64, levels, types.int64, x.dtype, types.boolean), emit


@intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    """Return the position of the lowest set bit of a non-zero mask."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def prefetch(typing: Any, x: Any, i: Any) -> Any:
    """Start loading x[i] into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, x, args[0], args[1])
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        hint = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.void(x, types.int64), emit
