"""The one way host loops are compiled."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from tqdm import tqdm

from gpucore.runtime import progress
from gpucore.runtime.cache import SourceKeyedCache

Function = TypeVar("Function", bound=Callable[..., object])


class _CompilationNotice(event.Listener):
    """Says once that gpucore is compiling, when that has taken as long as a bar waits to show."""

    TEXT = "gpucore is compiling its loops. This happens on first use, and the result is kept."

    def __init__(self) -> None:
        self.is_always_shown = False  # even in a pipe or a log
        self._depth = 0  # a callee is compiled while its caller is
        self._seconds, self._since = 0.0, 0.0
        self._is_given = False

    def on_start(self, compilation: event.Event) -> None:
        self._count(compilation, 1)

    def on_end(self, compilation: event.Event) -> None:
        self._count(compilation, -1)

    def _count(self, compilation: event.Event, step: int) -> None:
        now = time.monotonic()
        if self._depth:
            self._seconds += now - self._since
        self._since = now
        if not str(compilation.data["dispatcher"].py_func.__module__).startswith("gpucore."):
            return
        self._depth += step
        is_due = not self._is_given and self._seconds >= progress.DELAY_SECONDS
        if is_due and (self.is_always_shown or progress.is_watched()):
            self._is_given = True
            tqdm.write(self.TEXT, file=sys.stderr)


compilation_notice = _CompilationNotice()
event.register("numba:compile", compilation_notice)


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
    # Without a writable folder, or without the sources, each process compiles for itself.
    with suppress(RuntimeError, OSError):
        compiled._cache = SourceKeyedCache(function)
    return cast(Function, compiled)
