"""Maximise modularity at one scale, or at many scales side by side."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np

from gpucore.multiscale import leiden, sparse
from gpucore.multiscale.leiden import MAX_SEED, TOLERANCE
from gpucore.multiscale.network import NEGATIVE, Labels, Network, Tally, fill_gains
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.memory import free_memory
from gpucore.runtime.progress import progress

PLAIN_MODULARITY = {"afg": 0.0, "rb": 1.0}
# N x N arrays that a thread may fill: the gains, and the two scratch buffers of the search.
MATRICES_PER_THREAD = 3
# Below this, threads spend longer waiting for the interpreter than they save.
_MIN_THREADED_NODES = 200
_MAX_RANDOM_CLUSTERS = 6
_BYTES_PER_ENTRY = 100  # for all the levels of a sparse search
# A sparse search ends when a cycle adds less than this to Q for each entry, or than the cap.
_GAIN_PER_ENTRY, _MAX_LEAST_GAIN = 1e-9, 2e-3


class Partition(NamedTuple):
    """Clusters numbered by first member, with the sums that give their Q at any scale."""

    labels: Labels
    tally: Tally


class Probe(NamedTuple):
    """A scale to solve, known partitions to start from, and the number of fresh starts."""

    scale: float
    starts: Sequence[Labels]
    n_fresh: int


class Solver:
    """Searches one network, with the scale read as AFG's r or as RB's γ.

    Seeds are drawn on the calling thread and the first of equal results wins, so nothing depends
    on the number of threads. The solver keeps its own threads until its `with` block ends: they
    reuse their buffers from one batch to the next, and on Ctrl-C they stop after their round.
    """

    def __init__(
        self, network: Network, method: str, rng: np.random.Generator, n_threads: int
    ) -> None:
        self.network, self.method, self.rng = network, method, rng
        self.plain_scale = PLAIN_MODULARITY[method]
        self._buffers = threading.local()
        self.n_threads = 1
        if network.n_nodes >= _MIN_THREADED_NODES:
            each = _BYTES_PER_ENTRY if network.is_sparse else 8 * MATRICES_PER_THREAD
            self.n_threads = max(1, min(n_threads, free_memory() // (each * network.n_entries)))
        self._least_gain = min(_GAIN_PER_ENTRY * network.n_entries, _MAX_LEAST_GAIN)
        self._stopped = threading.Event()
        self._pool = ThreadPoolExecutor(self.n_threads, thread_name_prefix="gpucore")
        self.map: Callable[..., Iterator] = self._pool.map if self.n_threads > 1 else map

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()
        self._pool.shutdown(cancel_futures=True)

    def partition(self, labels: Labels, inside: float | None = None) -> Partition:
        """Attach their sums to labels that are numbered by first member."""
        return Partition(labels, self.network.tally(labels, inside))

    def modularity(self, partition: Partition, scale: float) -> float:
        """Return a partition's Q at a scale."""
        return self.network.modularity(partition.tally, *self._parameters(scale))

    def solve(self, scale: float, n_fresh: int) -> Partition:
        """Return the best of some fresh searches, which share the threads."""
        gains = self._gains(self.network, scale, self.n_threads)
        searches = self._searches(Probe(scale, (), n_fresh))
        results = []
        with progress("Maximising modularity", len(searches)) as advance:
            for result in self.map(lambda task: self._search(gains, *task), searches):
                results.append(result)
                advance(1)
        return self.partition(_best(results))

    def solve_each(self, probes: Sequence[Probe]) -> Iterator[Partition | None]:
        """Yield each probe's best partition, or None where that is one of its starts."""
        return self.map(self._probe, probes, [self._searches(probe) for probe in probes])

    def sweep(self, scale: float, known: Partition, seed: int) -> Partition:
        """Let each node of a sparse network move once, which adapts a partition to a near scale."""
        level = sparse.as_level(self.network, *self._parameters(scale))
        return self.partition(sparse.search(level, known.labels, seed, np.inf, self._stopped)[1])

    def improve(self, network: Network, scale: float, searches: list[tuple[Labels, int]]) -> Labels:
        """Return the best result of (start, seed) pairs on the network or a contraction of it."""
        gains = self._gains(network, scale, 1)
        results = [self._search(gains, *task) for task in searches if not self._stopped.is_set()]
        if self._stopped.is_set():
            raise CancelledError
        return _best(results)

    def _probe(self, probe: Probe, searches: list[tuple[Labels, int]]) -> Partition | None:
        best = self.improve(self.network, probe.scale, searches)
        is_known = any((best == start).all() for start in probe.starts)
        return None if is_known else self.partition(best)

    def _searches(self, probe: Probe) -> list[tuple[Labels, int]]:
        """Pair each start, and the fresh ones, with a seed.

        Half of the fresh starts are a few random clusters: greedy merging from singletons never
        reaches some optima, however often it is tried. A sparse network gains from such starts
        only through negative weights.
        """
        network, n_nodes = self.network, self.network.n_nodes
        is_plain = network.is_sparse and not network.sign_shares[NEGATIVE]
        n_random = 0 if is_plain else probe.n_fresh // 2
        counts = self.rng.integers(2, _MAX_RANDOM_CLUSTERS + 1, (n_random, 1))
        scattered = self.rng.random((n_random, n_nodes)) * np.minimum(counts, n_nodes)
        singletons = [np.arange(n_nodes)] * (probe.n_fresh - n_random)
        starts = [*probe.starts, *singletons, *scattered.astype(np.int64)]
        return list(zip(starts, self.rng.integers(1, MAX_SEED, len(starts)).tolist(), strict=True))

    def _search(self, gains: Any, start: Labels, seed: int) -> tuple[float, Labels]:
        if isinstance(gains, sparse.Level):
            return sparse.search(gains, start, seed, self._least_gain, self._stopped)
        links, coarse = self._buffer("links"), self._buffer("coarse")
        return leiden.search(gains, start, seed, links, coarse, self._stopped)

    def _gains(self, network: Network, scale: float, n_threads: int) -> Floats | sparse.Level:
        if network.is_sparse:
            return sparse.as_level(network, *self._parameters(scale))
        gains = self._buffer("gains").reshape(-1)[: network.n_nodes**2].reshape(network.n_nodes, -1)
        fill_gains(network, *self._parameters(scale), gains, n_threads)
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
