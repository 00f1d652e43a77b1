"""The one way host loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def jit(function: Function) -> Function:
    """Compile on first call, cache on disk, and release the GIL while running.

    There is no fast-math, so no sum is reordered or fused. Loops go parallel through
    `gpucore.runtime.threads`, which is safe under fork and from several threads at once.
    """
    return _compile(function)


def lean(function: Function) -> Function:
    """Like `jit`, for a function that allocates nothing, and so need not count references.

    It compiles sooner, and threads that share its arrays do not contend for their counts.
    """
    return _compile(function, _nrt=False)


def unordered(function: Function) -> Function:
    """Like `lean`, for a bound that holds in whatever order its sums are taken."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract"})


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)
