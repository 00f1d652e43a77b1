"""Read rows of a Dask array, whose chunks are dense or sparse."""

import sys
import threading
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.blocks.memory import Reader, canonical, host_block
from gpucore.runtime.dtypes import Offsets


def dask_rows(array: Any) -> Reader:
    """Read through the cluster that holds the array, or else Dask's default scheduler."""
    distributed = sys.modules.get("distributed")
    futures = distributed.futures_of(array) if distributed else []
    return _DaskRows(array, 0, futures[0].client.get if futures else None)


class _DaskRows(Reader):
    """Computes whole strips of chunks, and keeps those that the next block may begin in."""

    def __init__(self, array: Any, first: int, scheduler: Any) -> None:
        self._array, self._first, self._scheduler = array, first, scheduler
        self._tops = first + np.cumsum([0, *array.chunks[0]])
        self._lock = threading.Lock()
        self._strips: dict[int, sparse.csr_array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_worker, (self._array, self._first, callable(self._scheduler))

    def narrowed(self, bounds: Offsets) -> Reader:
        from dask import optimize

        (rows,) = optimize(self._array[bounds[0] - self._first : bounds[-1] - self._first])
        return _DaskRows(rows, bounds[0], self._scheduler)

    def read(self, start: int, stop: int) -> sparse.csr_array:
        tops = self._tops
        wanted = range(np.searchsorted(tops, start, "right") - 1, np.searchsorted(tops, stop))
        with self._lock:
            missing = [k for k in wanted if k not in self._strips]
            strips = self._strips | dict(zip(missing, self._compute(missing), strict=True))
            self._strips = {k: strips[k] for k in (wanted[0], wanted[-1])}
        pieces = [strips[k][max(start - tops[k], 0) : stop - tops[k]] for k in wanted]
        return canonical(sparse.vstack(pieces, format="csr"))

    def _compute(self, strips: list[int]) -> list[sparse.csr_array]:
        from dask import compute, delayed

        if not strips:
            return []
        chunks = self._array.blocks[strips].to_delayed()
        return compute(*(delayed(_joined)(*row) for row in chunks), scheduler=self._scheduler)


def _on_worker(array: Any, first: int, is_persisted: bool) -> _DaskRows:
    """A worker computes its chunks itself, unless the cluster holds them already."""
    if not is_persisted:
        return _DaskRows(array, first, "threads")
    from distributed import get_client, secede

    secede()  # frees this task's thread for the tasks that it waits for
    return _DaskRows(array, first, get_client().get)


def _joined(*chunks: Any) -> sparse.csr_array:
    return sparse.hstack([host_block(chunk) for chunk in chunks], format="csr")
