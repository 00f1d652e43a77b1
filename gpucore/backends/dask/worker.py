"""What runs on a Dask worker. `keys` gives the key of the data at each worker's address."""

import threading
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpucore.backends import choose_backend
from gpucore.backends.costs import Job
from gpucore.backends.interface import Backend, ColumnCorrelation, Columns, Sweep, Task
from gpucore.data.inputs.arrays import library
from gpucore.data.measures import Measure
from gpucore.runtime.progress import Advance, ignore
from gpucore.values.graphs import Edges


class LostDataError(Exception):
    """The data is gone from the workers that should hold it."""


def aligned(value: Any) -> Any:
    """Copy the arrays that arrived misaligned or read-only, which compiled loops do not expect."""
    if isinstance(value, tuple):
        return type(value)(*map(aligned, value))
    return np.require(value, None, ["A", "W"]) if isinstance(value, np.ndarray) else value


class Holding:
    """What a worker holds: the columns, and once it has used them, their correlation."""

    def __init__(self, columns: Columns, measure: Measure, min_overlap: int, backend: str) -> None:
        self._arguments = aligned(columns), measure, min_overlap, backend
        self._lock = threading.Lock()
        self._opened: ColumnCorrelation | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Holding, self._arguments

    def __sizeof__(self) -> int:
        return sum(getattr(field, "nbytes", 0) for field in self._arguments[0])

    def correlation(self, worker: Any) -> ColumnCorrelation:
        """Return the data on this worker's back end."""
        with self._lock:
            if self._opened is None:
                columns, measure, min_overlap, name = self._arguments
                # Dask runs one task on each of its threads, so a task takes one core.
                backend = own_backend(worker, name, n_jobs=1)
                with backend.running():
                    self._opened = backend.correlation(columns, measure, min_overlap)
            return self._opened


def own_backend(worker: Any, name: str, n_jobs: int) -> Backend:
    """Return the named back end. A worker resolves "auto" by whether it was given a GPU."""
    return choose_backend(name, None, Job(np.inf if _has_gpu(worker) else 0), n_jobs)


def _has_gpu(worker: Any) -> bool:
    """Tell whether a GPU was given to this worker; one that it merely sees may be another's."""
    is_dask_cuda = any(library(plugin) == "dask_cuda" for plugin in worker.plugins.values())
    return is_dask_cuda or bool(worker.state.total_resources.get("GPU"))


def keep(data: Holding) -> Holding:
    """Store the data under this task's key."""
    return data


def _held(keys: dict[str, str]) -> tuple[ColumnCorrelation, Advance]:
    """Return this worker's data, and an `Advance` that raises once the client has let it go."""
    from distributed import get_worker

    worker: Any = get_worker()
    key = keys[worker.address]

    def check(amount: float) -> None:
        if key not in worker.data:
            raise LostDataError

    check(0)
    return worker.data[key].correlation(worker), check


def run_strip(keys: dict[str, str], task: Task, sweep: Sweep, start: int, stop: int) -> Edges:
    """Run `task` on one strip of a sweep."""
    correlation, check = _held(keys)
    with correlation.backend.running():
        return task(correlation, aligned(sweep)._replace(start=start, stop=stop), check)


def merge(keys: dict[str, str], task: Task, sweep: Sweep, *parts: Edges) -> Edges:
    """Run `task` with the results of some strips as its candidates."""
    correlation, _ = _held(keys)
    found: Any = SimpleNamespace(
        backend=correlation.backend,
        n_nodes=correlation.n_nodes,
        candidates=lambda sweep, advance: map(aligned, parts),
    )
    with correlation.backend.running():
        return task(found, aligned(sweep), ignore)
