"""The weights of data columns, or of a given matrix, on the device."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from gpucore.backends.cuda.columns import resident_columns
from gpucore.backends.cuda.device import Device
from gpucore.backends.cuda.fused import FusedScreen, can_fuse
from gpucore.backends.cuda.region import Screen
from gpucore.backends.cuda.screen import FLOAT32_SAMPLES, LongScreen, MatrixScreen, ProductScreen
from gpucore.backends.cuda.sweep import Sweeper
from gpucore.backends.interface import (
    Backend,
    Clusters,
    ColumnCorrelation,
    Columns,
    Similarity,
    Sweep,
    block_corners,
)
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.progress import Advance
from gpucore.values.graphs import Edges

_LAUNCH_COST = 1 << 31  # samples in one launch of the exact arithmetic; bounds the wait for Ctrl-C
_PARTIAL_SUMS = 8  # of the sum that defines r; in long columns, each has a thread
_FILLING_PAIRS = 1 << 15  # with fewer in a launch, a large GPU stands partly idle
_LISTED_PAIRS = 1 << 24
# Every round of sampling leaves the device idle while the host orders the nodes. Pairs of few
# samples are weighed so quickly that several times as many are the better bargain.
MOST_ROUND_COST, _SLOW_SAMPLES = 16, 4096


def negative_factor(measure: Measure, keep_sign: bool) -> int:
    """Return what a kernel multiplies a negative r by."""
    if keep_sign:
        return 1
    return 0 if measure.signed else -1


class CudaSimilarity(Similarity):
    """Everything follows from a screen and from the exact value of listed pairs."""

    _device: Device
    _cost: int  # of one pair

    @abstractmethod
    def _screen(self) -> Screen:
        """Return the fastest screen that suits the data."""

    @abstractmethod
    def _launch(self, pairs: Edges, keep_sign: bool) -> None:
        """Set the weights of resident pairs, or with `keep_sign` their r, in one launch."""

    def _weigh(self, pairs: Edges, keep_sign: bool = False) -> None:
        step = max(_LAUNCH_COST // self._cost, _FILLING_PAIRS)
        for first, size in self._device.steps(pairs.size, step):
            self._launch(pairs.take(slice(first, first + size)), keep_sign)

    def _weigh_listed(self, count: int, kernel: str, *arguments: Any) -> Any:
        """Return the weights of `count` pairs, which a kernel lists a bounded number at a time."""
        device = self._device
        weights = device.xp.empty(count, np.float64)
        for first, size in device.steps(count, min(_LISTED_PAIRS, device.scratch_bytes() // 16)):
            ends = device.xp.empty((2, size), np.int32)
            pairs = Edges(ends[0], ends[1], weights[first : first + size])
            device.launch(kernel, size, *arguments, first, pairs)
            self._weigh(pairs)
        return weights

    def pairs(self, u: Ids, v: Ids) -> Floats:
        device = self._device
        pairs = Edges(device.resident(u), device.resident(v), device.xp.empty(len(u), np.float64))
        self._weigh(pairs, keep_sign=True)
        return pairs.weight.get()

    def block(self, rows: Ids, columns: Ids) -> Any:
        nodes = map(self._device.resident, (rows, columns))
        height, width = len(rows), len(columns)
        weights = self._weigh_listed(height * width, "weights.list_block", *nodes, width)
        return weights.reshape(height, width)

    def cluster_blocks(self, clusters: Clusters) -> Any:
        resident = self._device.resident
        corners = block_corners(clusters.offsets)
        arguments = Clusters(*map(resident, clusters)), resident(corners), len(corners) - 1
        return self._weigh_listed(int(corners[-1]), "weights.list_cluster_blocks", *arguments)

    def candidates(self, sweep: Sweep, advance: Advance) -> Iterator[Edges]:
        if len(sweep.nodes) >= 2:
            yield from Sweeper(self._device, sweep, self._screen()).winners(self._weigh, advance)


class CudaCorrelation(CudaSimilarity, ColumnCorrelation):
    """Correlations of columns in device memory."""

    def __init__(
        self, backend: Backend, device: Device, columns: Columns, measure: Measure, min_overlap: int
    ) -> None:
        self.backend, self._device = backend, device
        self.columns, self.n_nodes = resident_columns(device, columns), len(columns.mean)
        self.measure, self.min_overlap = measure, min_overlap
        self._cost = columns.n_samples
        self.round_cost = min(max(_SLOW_SAMPLES / self._cost, 1), MOST_ROUND_COST)

    @cached_property
    def _has_gaps(self) -> bool:
        """Tell whether any column that can have an edge has a gap."""
        count, squares = self.columns.count, self.columns.squares
        gapped = count < self.columns.n_samples
        return bool((gapped & (count >= self.min_overlap) & (squares > 0)).any())

    @cached_property
    def _long_screen(self) -> Screen:
        rule = self.measure.signed, self.min_overlap, self._has_gaps
        return LongScreen(self._device, self.columns, *rule)

    def _screen(self) -> Screen:
        device, columns = self._device, self.columns
        if columns.n_samples > FLOAT32_SAMPLES:
            return self._long_screen
        if not self._has_gaps and can_fuse(device):
            return FusedScreen(device, columns, self.measure.signed)
        return ProductScreen(device, columns, self.measure.signed, self.min_overlap, self._has_gaps)

    def _launch(self, pairs: Edges, keep_sign: bool) -> None:
        device, columns = self._device, self.columns
        negative = negative_factor(self.measure, keep_sign)
        if columns.n_samples > max(FLOAT32_SAMPLES, self.min_overlap) and not self._has_gaps:
            n_threads = _PARTIAL_SUMS * pairs.size
            device.launch("weights.correlate_long_pairs", n_threads, columns, negative, pairs)
        else:
            rule = self.measure.is_centred, self.min_overlap, negative
            device.launch("weights.correlate_pairs", pairs.size, columns, *rule, pairs)

    def top_samples(self, clusters: Clusters) -> tuple[Ids, Floats]:
        device, xp, n = self._device, self._device.xp, self.columns.n_samples
        sizes = np.diff(clusters.offsets)
        resident = Clusters(*map(device.resident, clusters))
        top, most = xp.empty(len(sizes), np.int32), xp.empty(len(sizes), np.float64)
        for first, size in device.steps(len(sizes), device.scratch_bytes() // (16 * n)):
            held = xp.empty(size * n, np.float64)
            device.launch(
                "weights.share_variance", held.size, self.columns, resident, first, size, held
            )
            device.launch(
                "weights.find_top_samples", size, held, n, size, top[first:], most[first:]
            )
        top, most = device.fetch(top, most)
        return top, most / sizes


class CudaMatrix(CudaSimilarity):
    """Weights read from a dense matrix in device memory."""

    _cost, round_cost = 16, MOST_ROUND_COST

    def __init__(self, backend: Backend, device: Device, matrix: Any) -> None:
        self.backend, self._device, self.n_nodes = backend, device, len(matrix)
        self._matrix = device.matrix(matrix)

    def _screen(self) -> Screen:
        return MatrixScreen(self._device, "sweep.filter_matrix", self._matrix)

    def _launch(self, pairs: Edges, keep_sign: bool) -> None:
        self._device.launch("weights.read_pairs", pairs.size, self._matrix, pairs)
