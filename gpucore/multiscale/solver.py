"""Maximise modularity at one scale, or at many scales side by side."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
import psutil

from gpucore.multiscale.leiden import MAX_SEED, TOLERANCE, search
from gpucore.multiscale.network import Labels, Network, Tally, fill_gains, tally
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.progress import progress

# N x N arrays that a thread may fill: the gains, and the two scratch buffers of the search.
MATRICES_PER_THREAD = 3
# Below this, threads spend longer waiting for the interpreter than they save.
_MIN_THREADED_NODES = 200
_MAX_RANDOM_CLUSTERS = 6


class Partition(NamedTuple):
    """Clusters numbered by first member, with the sums that give their Q at any scale."""

    labels: Labels
    tally: Tally


class Probe(NamedTuple):
    """A scale to solve, and known partitions to start from besides the fresh starts."""

    scale: float
    starts: Sequence[Labels] = ()


class Solver:
    """Searches one network, with the scale read as AFG's r or as RB's γ.

    Seeds are drawn on the calling thread and the first of equal results wins, so nothing depends
    on the number of threads. The solver keeps its own threads until its `with` block ends: they
    reuse their buffers from one batch to the next, and on Ctrl-C they stop after their round.
    """

    def __init__(
        self, network: Network, method: str, n_init: int, rng: np.random.Generator, n_threads: int
    ) -> None:
        self.network, self.method = network, method
        self._n_init, self._rng = n_init, rng
        self._buffers = threading.local()
        self.n_threads = 1
        if network.n_nodes >= _MIN_THREADED_NODES:
            needed = MATRICES_PER_THREAD * network.weights.nbytes
            self.n_threads = max(1, min(n_threads, psutil.virtual_memory().available // needed))
        self._stopped = threading.Event()
        self._pool = ThreadPoolExecutor(self.n_threads, thread_name_prefix="gpucore")
        self._map: Callable[..., Iterator] = self._pool.map if self.n_threads > 1 else map

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()
        self._pool.shutdown(cancel_futures=True)

    def partition(self, labels: Labels) -> Partition:
        """Attach their sums to labels that are numbered by first member."""
        return Partition(labels, tally(self.network, labels))

    def modularity(self, partition: Partition, scale: float) -> float:
        """Return a partition's Q at a scale."""
        resistance, resolution = self._parameters(scale)
        return partition.tally.modularity(self.network.loop_share(resistance), resolution)

    def solve(self, scale: float) -> Partition:
        """Return the best of `n_init` fresh searches, which share the threads."""
        gains = self._gains(scale, self.n_threads)
        searches = self._searches(())
        results = []
        with progress("Maximising modularity", len(searches)) as advance:
            for result in self._map(lambda task: self._search(gains, *task), searches):
                results.append(result)
                advance(1)
        return self.partition(_best(results))

    def solve_each(self, probes: Sequence[Probe]) -> Iterator[Partition | None]:
        """Yield each probe's best partition, or None where that is one of its starts."""
        return self._map(self._probe, probes, [self._searches(probe.starts) for probe in probes])

    def _probe(self, probe: Probe, searches: list[tuple[Labels, int]]) -> Partition | None:
        gains = self._gains(probe.scale, 1)
        results = [self._search(gains, *task) for task in searches if not self._stopped.is_set()]
        if self._stopped.is_set():
            return None
        best = _best(results)
        is_known = any((best == start).all() for start in probe.starts)
        return None if is_known else self.partition(best)

    def _searches(self, starts: Sequence[Labels]) -> list[tuple[Labels, int]]:
        """Pair each start, and `n_init` fresh ones, with a seed.

        Half of the fresh starts are a few random clusters: greedy merging from singletons never
        reaches some optima, however often it is tried.
        """
        n_nodes, n_random = self.network.n_nodes, self._n_init // 2
        counts = self._rng.integers(2, _MAX_RANDOM_CLUSTERS + 1, (n_random, 1))
        scattered = self._rng.random((n_random, n_nodes)) * np.minimum(counts, n_nodes)
        singletons = [np.arange(n_nodes)] * (self._n_init - n_random)
        starts = [*starts, *singletons, *scattered.astype(np.int64)]
        return list(zip(starts, self._rng.integers(1, MAX_SEED, len(starts)).tolist(), strict=True))

    def _search(self, gains: Floats, start: Labels, seed: int) -> tuple[float, Labels]:
        links, coarse = self._buffer("links"), self._buffer("coarse")
        return search(gains, start, seed, links, coarse, self._stopped)

    def _gains(self, scale: float, n_threads: int) -> Floats:
        gains = self._buffer("gains")
        fill_gains(self.network, *self._parameters(scale), gains, n_threads)
        return gains

    def _parameters(self, scale: float) -> tuple[float, float]:
        """Return the resistance and the resolution."""
        return (scale, 1.0) if self.method == "afg" else (0.0, scale)

    def _buffer(self, name: str) -> Floats:
        """Return this thread's N x N array of that name. Rows never written take no memory."""
        buffers = vars(self._buffers)
        if name not in buffers:
            buffers[name] = np.empty(self.network.weights.shape)
        return buffers[name]


def _best(results: list[tuple[float, Labels]]) -> Labels:
    highest = max(value for value, _ in results)
    return next(labels for value, labels in results if value >= highest - TOLERANCE)
