"""The one way host loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def jit(function: Function) -> Function:
    """Compile on first call, cache on disk, and release the GIL while running.

    There is no fast-math, so no sum is reordered or fused. Loops go parallel through
    `gpucore.runtime.threads`, which is safe under fork and from several threads at once.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)
