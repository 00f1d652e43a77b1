"""The weights of data columns, or of a given matrix, on the CPU."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpucore.backends.cpu import fused, prefix, routes, weights
from gpucore.backends.cpu.gaps import MaskedScreen, may_reach
from gpucore.backends.cpu.long import LongScreen
from gpucore.backends.cpu.products import ProductScreen
from gpucore.backends.cpu.screen import MatrixScreen, Screen
from gpucore.backends.cpu.sparse import SparseScreen
from gpucore.backends.cpu.sweep import Sweeper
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
from gpucore.runtime.dtypes import Flags, Floats, Ids, Offsets
from gpucore.runtime.jit import jit
from gpucore.runtime.progress import Advance
from gpucore.runtime.threads import stream
from gpucore.values.graphs import Edges

# Columns this long are so dear to weigh that, if they are this few, a matrix of bounds comes first.
TALL_SAMPLES, TALL_NODES = 1 << 13, 1 << 12
# Shares of stored values below which a sparse product beats the fused screen, and BLAS.
VERY_SPARSE, SPARSE = 0.1, 0.35
SPARSE_SAMPLES = 512  # with fewer, writing a tile out costs more than its zeros save

_TASK_COST = 1 << 23  # multiply-adds in one call of the exact arithmetic
_TASK_PAIRS = 1024  # of long columns, which are read once for all pairs of a call


class CpuSimilarity(Similarity):
    """Everything follows from screens and from the exact value of listed pairs."""

    screens: list[Screen]  # from quick to fine
    _recheck: Any = None
    _cost: int  # multiply-adds that one pair takes

    @abstractmethod
    def _values(self, u: Ids, v: Ids) -> Floats:
        """Do the work of `pairs` on the calling thread."""

    def _weigh(self, u: Ids, v: Ids) -> Floats:
        return self.weigh(self._values(u, v))

    def _screens_for(self, sweep: Sweep) -> list[Screen]:
        return self.screens

    def _in_parts(self, function: Any, size: int, cost: int) -> list[Any]:
        """Call `function` on slices of `size` items, each of which weighs `cost` pairs."""
        shared = min(_TASK_PAIRS // cost, -(-size // self.backend.n_threads))
        step = max(1, _TASK_COST // (cost * self._cost), shared)
        parts = [slice(start, min(start + step, size)) for start in range(0, size, step)]
        return list(stream(function, parts, min(self.backend.n_threads, len(parts))))

    def pairs(self, u: Ids, v: Ids) -> Floats:
        parts = self._in_parts(lambda part: self._values(u[part], v[part]), len(u), 1)
        return np.concatenate([np.empty(0), *parts])

    def block(self, rows: Ids, columns: Ids) -> Floats:
        out = np.empty((len(rows), len(columns)))

        def fill(part: slice) -> None:
            # Callers ask for few rows, which stay in the cache while each column is read once.
            u, v = np.tile(rows, len(columns[part])), np.repeat(columns[part], len(rows))
            out[:, part] = self._weigh(u, v).reshape(-1, len(rows)).T

        self._in_parts(fill, len(columns), len(rows))
        return out

    def cluster_blocks(self, clusters: Clusters) -> Floats:
        members, offsets = clusters
        sizes = np.diff(offsets)
        corners = block_corners(offsets)
        owner = np.repeat(np.arange(len(sizes)), sizes)
        out = np.empty(corners[-1])

        def fill(part: slice) -> None:
            u, v = _later_members(part.start, part.stop, owner, members, offsets)
            _mirror(part.start, part.stop, owner, offsets, corners, self._weigh(u, v), out)

        self._in_parts(fill, len(members), int(sizes.max(initial=2)) // 2 + 1)
        return out

    def candidates(self, sweep: Sweep, advance: Advance) -> Iterator[Edges]:
        sweeper = Sweeper(sweep, self._screens_for(sweep), self._weigh, self._cost, self._recheck)
        return sweeper.winners(self.backend.n_threads, advance)


class CpuCorrelation(CpuSimilarity, ColumnCorrelation):
    """Correlations of columns in host memory."""

    _rough: "CpuMatrix | None" = None
    _prefix: tuple[float, list[Screen]] = (0.0, [])  # the latest level, and its `_prefix_screen`

    def __init__(
        self, backend: Backend, columns: Columns, measure: Measure, min_overlap: int
    ) -> None:
        self.backend, self.columns, self.n_nodes = backend, columns, len(columns.mean)
        self.measure, self.min_overlap = measure, min_overlap
        self._cost = n = columns.n_samples
        # The root mean square share of gaps, among the columns that can have an edge.
        gaps = 1 - columns.count[(columns.count >= min_overlap) & (columns.squares > 0)] / n
        self._gaps = float(np.sqrt(np.square(gaps).sum() / max(len(gaps), 1)))
        if self._gaps and not columns.is_sparse and n <= fused.MOST_SAMPLES:
            self._recheck = partial(_close_pairs, columns)

    @cached_property
    def screens(self) -> list[Screen]:  # type: ignore[override]
        """Choose the screens that suit the data and the processor."""
        columns, signed, n = self.columns, self.measure.signed, self.columns.n_samples
        has_zeros = columns.is_sparse and n >= SPARSE_SAMPLES and not self._gaps
        density = len(columns.values) / (n * self.n_nodes) if has_zeros else 1
        screens: list[Screen] = []
        route = routes.best_route()
        is_codable = n <= fused.MOST_SAMPLES and self._gaps <= fused.MOST_GAPS
        if route and is_codable and density >= VERY_SPARSE:
            options = signed, self.min_overlap, self._gaps, route, self.backend.n_threads
            screens.append(fused.FusedScreen(columns, *options))
        if self._gaps:
            return [*screens, MaskedScreen(columns, signed, self.min_overlap, self._gaps)]
        if density < SPARSE:
            screens.append(SparseScreen(columns, signed))
        elif route and n > fused.MOST_SAMPLES:
            screens.append(LongScreen(columns, signed, route))
        return [*screens, ProductScreen(columns, signed)]

    def _screens_for(self, sweep: Sweep) -> list[Screen]:
        level = float(sweep.bars.weight[-1])
        if level != self._prefix[0] and len(sweep.nodes) >= prefix.FEWEST_NODES:
            self._prefix = level, self._prefix_screen(level)
        return [*self._prefix[1], *self.screens] if level == self._prefix[0] else self.screens

    def _prefix_screen(self, level: float) -> list[Screen]:
        """Return a fused screen of the first samples, if those rule out most pairs at `level`."""
        route, signed = routes.best_route(), self.measure.signed
        if route is None or self._gaps or not isinstance(self.screens[0], fused.FusedScreen):
            return []
        length = prefix.prefix_length(self.columns, level, signed)
        options = signed, self.min_overlap, 0.0, route, self.backend.n_threads, length
        return [] if length is None else [fused.FusedScreen(self.columns, *options)]

    def rough(self) -> Similarity | None:
        if self.columns.n_samples <= TALL_SAMPLES or self.n_nodes > TALL_NODES:
            return None
        if isinstance(first := self.screens[0], ProductScreen):
            self._rough = CpuMatrix(self.backend, first.matrix(self.backend.n_threads), 1.0)
            self.screens = [*self._rough.screens, *self.screens[1:]]
        return self._rough

    def _values(self, u: Ids, v: Ids) -> Floats:
        has_gaps = self._gaps > 0
        return weights.correlations(self.columns, self.measure, self.min_overlap, has_gaps, u, v)

    def top_samples(self, clusters: Clusters) -> tuple[Ids, Floats]:
        count = len(clusters.offsets) - 1
        top, share = np.empty(count, np.int32), np.empty(count)

        def fill(part: slice) -> None:
            room = np.empty((2, min(self.columns.n_samples, weights.LONG)))
            work = self.columns, *clusters, cursors, room
            weights.top_samples(part.start, part.stop, *work, top, share)

        cursors = self.columns.starts[clusters.members]
        self._in_parts(fill, count, int(np.diff(clusters.offsets).max(initial=1)))
        return top, share


class CpuMatrix(CpuSimilarity):
    """Weights read from a dense matrix in host memory."""

    _cost = 100

    def __init__(self, backend: Backend, matrix: Any, ceiling: float | None = None) -> None:
        self.backend, self.n_nodes = backend, len(matrix)
        self.matrix = matrix.T if matrix.flags.f_contiguous else matrix
        self.screens = [MatrixScreen(self.matrix, ceiling or float(matrix.max()))]

    def _values(self, u: Ids, v: Ids) -> Floats:
        return np.maximum(self.matrix[u, v], self.matrix[v, u], dtype=np.float64)


def _close_pairs(columns: Columns, u: Ids, v: Ids, levels: Floats) -> Flags:
    may_reach(columns, u, v, levels, is_close := np.ones(len(u), np.bool_))
    return is_close


@jit
def _later_members(
    start: int, stop: int, owner: Offsets, members: Ids, offsets: Offsets
) -> tuple[Ids, Ids]:
    """Pair the members at positions start to stop with the later ones of their cluster."""
    count = 0
    for i in range(start, stop):
        count += offsets[owner[i] + 1] - i - 1
    u, v = np.empty(count, np.int32), np.empty(count, np.int32)
    count = 0
    for i in range(start, stop):
        for j in range(i + 1, offsets[owner[i] + 1]):
            u[count], v[count] = members[i], members[j]
            count += 1
    return u, v


@jit
def _mirror(
    start: int, stop: int, owner: Offsets, offsets: Offsets, corners: Offsets, weight: Floats,
    out: Floats,
) -> None:  # fmt: skip
    """Write the weights of `_later_members` to both halves of their clusters' blocks."""
    count = 0
    for position in range(start, stop):
        cluster = owner[position]
        i, size = position - offsets[cluster], offsets[cluster + 1] - offsets[cluster]
        corner = corners[cluster]
        out[corner + i * size + i] = np.nan
        for j in range(i + 1, size):
            out[corner + i * size + j] = out[corner + j * size + i] = weight[count]
            count += 1
