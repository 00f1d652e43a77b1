"""Run jobs in another process, so that a crash, a hang or a spoilt GPU costs only one of them."""

import math
import os
import signal
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from typing import Any, Self


class JobFailed(Exception):
    """Holds a line that says what went wrong, and then the whole story."""


class Worker:
    """A process that calls `start`, and is replaced after any failure.

    A job gets `job_seconds`, or what is left until `deadline`, a reading of `time.monotonic`.
    """

    def __init__(
        self, start: Callable[[], None], job_seconds: float, deadline: float = math.inf
    ) -> None:
        self._start, self._job_seconds, self._deadline = start, job_seconds, deadline
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def run(self, job: Callable[..., Any], *args: Any) -> Any:
        """Return the job's result, or raise `JobFailed`."""
        seconds = min(self._job_seconds, self._deadline - time.monotonic())
        if seconds <= 0:
            raise JobFailed("no time was left", "")
        try:
            if self._pool is None:
                self._pool = ProcessPoolExecutor(1, get_context("spawn"))
                self._pid = self._pool.submit(os.getpid).result()
                self._pool.submit(self._start).result(seconds)
            return self._pool.submit(job, *args).result(seconds)
        except (Exception, SystemExit) as error:
            self.stop()
            line = f"{type(error).__name__}: {error}".splitlines()[0]
            line = f"unfinished after {seconds:.0f} s" if isinstance(error, TimeoutError) else line
            raise JobFailed(line, traceback.format_exc()) from error

    def stop(self) -> None:
        """End the process, which frees its GPU memory. The next job starts another."""
        if self._pool is not None:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            self._pool.shutdown()
            self._pool = None
