"""Keep data on the workers and run a sweep's strips there, whichever workers come and go.

Each worker holds the data under a key of its own, which strips look up. Were it one key with many
replicas, Dask's memory manager would drop them between sweeps and send them again.
"""

import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from gpucore.backends.dask.strips import area, strips
from gpucore.backends.dask.worker import Holding, LostDataError, aligned, keep, merge, run_strip
from gpucore.backends.interface import (
    ColumnCorrelation,
    Columns,
    Sweep,
    Task,
)
from gpucore.data.inputs.arrays import to_host
from gpucore.exceptions import ParameterError
from gpucore.runtime.optional import optional
from gpucore.runtime.progress import Advance
from gpucore.values.graphs import Edges

WORKER_WAIT = 60.0  # seconds

_STRIPS_PER_THREAD = 4
_FAN_IN = 8
_ATTEMPTS = 4
_POLL, _GRACE = 0.25, 5.0  # seconds


class Crew:
    """The workers that hold one data set. It is sent when a sweep first needs it."""

    def __init__(self, client: Any, correlation: ColumnCorrelation, backend: str) -> None:
        self._client, self._correlation, self._backend = client, correlation, backend
        self._copies: dict[str, Any] = {}  # futures, by the worker's address

    def run(self, task: Task, sweep: Sweep, most_strips: int, advance: Advance) -> Edges:
        """Return the task's result for the whole sweep, starting over if its inputs are lost."""

        def attempt() -> Edges:
            threads = self._equip()
            spans = strips(sweep, min(most_strips, _STRIPS_PER_THREAD * sum(threads.values())))
            return self._attempt(task, sweep, spans, list(threads), advance)

        return with_retries(self._client, attempt)

    def release(self) -> None:
        """Free the workers' copies, which also stops the strips that are running."""
        while self._copies:
            self._copies.popitem()[1].release()

    def _equip(self) -> dict[str, int]:
        """Send the data where it lacks; return the thread count of each worker that has it."""
        threads, copies = worker_threads(self._client), self._copies
        for address, copy in list(copies.items()):
            if address not in threads or copy.status not in ("pending", "finished"):
                copies.pop(address).release()
        if lacking := [address for address in threads if address not in copies]:
            self._send(lacking)
        self._wait(list(copies.values()), list(copies))
        return {name: threads[name] for name, copy in copies.items() if copy.status == "finished"}

    def _send(self, workers: list[str]) -> None:
        """Upload the data once, and let the workers copy it from each other."""
        from distributed import wait

        began, local = time.monotonic(), self._correlation
        columns = Columns._make(map(to_host, local.columns))
        data = Holding(columns, local.measure, local.min_overlap, self._backend)
        with scattered(self._client, data, workers) as (source,):
            for address in workers:
                self._copies[address] = self._submit(keep, source, workers=[address])
            # A worker that is busy with other work joins in a later sweep.
            with suppress(TimeoutError), self._client.as_current():
                patience = _GRACE + 4 * (time.monotonic() - began)
                wait([self._copies[address] for address in workers], patience)

    def _attempt(
        self,
        task: Task,
        sweep: Sweep,
        spans: list[tuple[int, int]],
        workers: list[str],
        advance: Advance,
    ) -> Edges:
        keys = {address: self._copies[address].key for address in workers}
        submit = partial(self._submit, workers=workers)
        with scattered(self._client, sweep, workers, broadcast=True) as futures:
            job = keys, task, futures[0]
            level = parts = [submit(run_strip, *job, *span) for span in spans]
            futures += level
            while len(level) > 1:
                firsts = range(0, len(level), _FAN_IN)
                level = [submit(merge, *job, *level[first : first + _FAN_IN]) for first in firsts]
                futures += level
            for part, span in zip(parts, spans, strict=True):
                self._wait([part], workers)
                advance(area(sweep, *span))
            self._wait(level, workers)
            return aligned(level[0].result())

    def _submit(self, function: Any, *args: Any, workers: list[str] | None = None) -> Any:
        key = f"gpucore_{function.__name__}-{uuid.uuid4().hex}"
        return self._client.submit(function, *args, key=key, workers=workers)

    def _wait(self, futures: list[Any], workers: list[str]) -> None:
        """Wait for the first of some tasks that only `workers` may run; raise any that failed."""
        from distributed import wait

        while not any(future.status == "finished" for future in futures):
            try:
                with self._client.as_current():
                    wait(futures, _POLL, return_when="FIRST_COMPLETED")
            except TimeoutError:
                if not self._client.nthreads().keys() & workers:
                    raise LostDataError from None
            for future in futures:
                if future.status in ("error", "cancelled"):
                    future.result()


def with_retries(client: Any, attempt: Callable[[], Any]) -> Any:
    """Return the result of some work on the cluster, starting over if its inputs are lost."""
    for _ in range(_ATTEMPTS):
        try:
            return attempt()
        except (LostDataError, CancelledError, OSError) as error:
            check_client(client)
            failure = error
    raise RuntimeError(
        f"The Dask cluster lost its workers or their data {_ATTEMPTS} times in a row. See "
        "client.get_worker_logs(); each worker needs memory for two copies of the data."
    ) from failure


@contextmanager
def scattered(
    client: Any, value: Any, workers: list[str], broadcast: bool = False
) -> Iterator[list[Any]]:
    """Yield a list with the value's future. On leaving, whatever it lists is let go."""
    try:
        futures = client.scatter([value], workers, broadcast=broadcast, hash=False)
    except (KeyError, AssertionError) as error:  # how the scheduler meets a worker's death here
        raise LostDataError from error
    try:
        yield futures
    finally:
        for future in futures:
            future.release()


def worker_threads(client: Any) -> dict[str, int]:
    """Return each worker's thread count, once there is a worker."""
    while not (threads := client.nthreads()):
        probe = client.submit(keep, None, pure=False)  # an adaptive cluster grows only for a task
        try:
            probe.result(WORKER_WAIT)
        except TimeoutError:
            raise RuntimeError(
                f"The Dask cluster had no worker for {WORKER_WAIT:g} s. Start some, and call "
                "client.wait_for_workers(1) before fitting."
            ) from None
        finally:
            probe.release()
    return threads


def check_client(client: Any) -> None:
    """Raise unless the client is a blocking one that is running."""
    if not isinstance(client, optional("distributed", "client", "dask").Client):
        raise ParameterError(
            f"client must be a dask.distributed.Client or None, got {type(client).__name__}. "
            "For a cluster or an address, pass Client(cluster)."
        )
    if client.asynchronous:
        raise ParameterError("client must be a blocking Client, not one with asynchronous=True.")
    if client.status != "running":
        raise ParameterError(f"The Dask client is {client.status}. Pass a running one, or None.")
