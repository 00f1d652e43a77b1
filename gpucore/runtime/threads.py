"""Run compiled, GIL-free functions on several cores."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import is_whole
from gpucore.runtime.messages import Parameter, Wording

Item = TypeVar("Item")
Result = TypeVar("Result")

_cpu_count = cache(joblib.cpu_count)


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 all cores, -2 all but one."""
    if n_jobs is None:
        return 1
    if not is_whole(n_jobs) or n_jobs == 0:
        kinds = Wording("a non-zero integer or None", "a non-zero integer")
        raise ParameterError(Parameter("n_jobs"), " must be ", kinds, f", got {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _cpu_count() + 1 + int(n_jobs))


def stream(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Generator[Result, None, None]:
    """Yield `function(item)` in order, working only a few items ahead of the reader.

    Ctrl-C, an error or an abandoned iterator waits only for the calls under way.
    """
    if n_threads <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(n_threads, "gpucore", initializer=serial_blas.extend)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 4 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def split(size: int, n_threads: int, grain: int) -> list[tuple[int, int]]:
    """Cut `range(size)` into up to four (start, stop) ranges a thread, of `grain` or more."""
    n_parts = max(1, min(4 * n_threads, size // max(grain, 1)))
    return list(pairwise(size * part // n_parts for part in range(n_parts + 1)))


def over_ranges(
    function: Callable[..., Result], size: int, *args: Any, n_threads: int, grain: int = 1
) -> list[Result]:
    """Call `function(start, stop, *args)` on ranges that cover `range(size)`."""
    ranges = split(size, n_threads, grain)
    return list(stream(lambda part: function(*part, *args), ranges, min(n_threads, len(ranges))))


class _SerialBlas:
    """Holds BLAS to one thread while any caller, on any thread, needs that."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._controller = cache(ThreadpoolController)
        self._users = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._changing():
            if self._users == 0:
                self._limit = self._controller().limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._changing():
                self._users -= 1
                if self._users == 0:
                    self._limit.restore_original_limits()

    def extend(self) -> None:
        """Limit a new thread too, since MKL and OpenMP keep a limit for each thread."""
        if self._users:
            with self._changing():
                if self._users:
                    self._controller().limit(limits=1, user_api="blas")

    @contextmanager
    def _changing(self) -> Iterator[None]:
        # The thread that changes OpenBLAS's limit owns it, and other threads are ignored, until
        # it leaves a block of threadpoolctl's. This one limits no library.
        with self._lock, self._controller().select(user_api=[]).limit():
            yield


serial_blas = _SerialBlas()
