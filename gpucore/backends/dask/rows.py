"""Let each worker read its own share of a table's rows.

A share is one task, which uses all of its worker's threads. If a worker dies, the pass starts over
with those that are left.
"""

import operator
import pickle
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cpu.gram import new_matrix
from gpucore.backends.dask.crew import scattered, with_retries, worker_threads
from gpucore.backends.dask.worker import own_backend
from gpucore.backends.interface import Backend, Sums, sum_type
from gpucore.data.inputs.blocks import BlockFunction, RowBlocks
from gpucore.runtime.dtypes import Ids, Offsets

_STRIP_ROWS = 512

_Task = Callable[[Backend, RowBlocks], Any]


class _Triangle(NamedTuple):
    """`Sums` without most of the half that is not used: strips that end at the diagonal."""

    strips: list[Any]
    totals: Offsets


def over_blocks(client: Any, function: BlockFunction, blocks: RowBlocks) -> Iterator[Any]:
    """Yield `function(block, rows)` for each block in order."""
    return iter(_reduce(client, _read_all, operator.add, "cpu", blocks.map(function)))


def sum_products(client: Any, name: str, codes: RowBlocks, places: Ids) -> Sums:
    """Sum on each worker, and add those sums up on the cluster."""
    n, p = codes.shape[0], int(places.max()) + 1
    task = partial(_sum_share, places, sum_type(n))
    strips, totals = _reduce(client, task, _add, name, codes)
    matrix = new_matrix(p, sum_type(n))
    for top, strip in zip(range(0, p, _STRIP_ROWS), strips, strict=True):
        matrix[top : top + len(strip), : strip.shape[1]] = strip
    return Sums(matrix, totals)


def _reduce(client: Any, task: _Task, join: Any, name: str, blocks: RowBlocks) -> Any:
    """Run `task(backend, share)` on each worker, and join the results in pairs, in order."""
    return with_retries(client, partial(_attempt, client, task, join, name, blocks))


def _attempt(client: Any, task: _Task, join: Any, name: str, blocks: RowBlocks) -> Any:
    import cloudpickle

    workers, level = list(worker_threads(client)), []
    try:
        for worker, share in zip(workers, blocks.shares(len(workers)), strict=False):
            # Pickled by hand, or Dask would look into a Dask array and compute all of it at once.
            with scattered(client, cloudpickle.dumps((task, share)), [worker]) as (parcel,):
                key = f"gpucore_rows-{uuid.uuid4().hex}"
                level.append(client.submit(_run, name, parcel, key=key))
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            odd = level[-1:] if len(level) % 2 else []
            level = [client.submit(join, *pair, pure=False) for pair in pairs] + odd
        return level[0].result()
    finally:
        for future in level:
            future.release()


def _run(name: str, parcel: bytes) -> Any:
    from distributed import get_worker

    worker, (task, share) = get_worker(), pickle.loads(parcel)
    backend = own_backend(worker, name, worker.state.nthreads)
    with backend.running():
        return task(backend, share)


def _read_all(backend: Backend, blocks: RowBlocks) -> list[Any]:
    return list(blocks.stream(backend.n_threads))


def _sum_share(places: Ids, dtype: Any, backend: Backend, codes: RowBlocks) -> _Triangle:
    matrix, totals = backend.sum_products(codes, places)
    ends = [
        (top, min(top + _STRIP_ROWS, len(totals))) for top in range(0, len(totals), _STRIP_ROWS)
    ]
    strips = (backend.fetch(matrix[top:bottom, :bottom])[0] for top, bottom in ends)
    return _Triangle([np.array(strip, dtype) for strip in strips], totals)


def _add(first: _Triangle, second: _Triangle) -> _Triangle:
    strips = [a + b for a, b in zip(first.strips, second.strips, strict=True)]
    return _Triangle(strips, first.totals + second.totals)
