"""A hint to the cache, for compiled loops that jump about in memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _prefetch(typing: Any, x: Any, i: Any) -> Any:
    """Start loading x[i] into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        address = builder.gep(context.make_array(x)(context, builder, args[0]).data, [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), *map(word, (0, 3, 1))])
        return context.get_dummy_value()

    return types.void(x, types.int64), emit


prefetch: Any = intrinsic(_prefetch)
