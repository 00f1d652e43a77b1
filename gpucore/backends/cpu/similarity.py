"""The weights of data columns, or of a given matrix, on the CPU."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpucore.backends.cpu import weights
from gpucore.backends.cpu.gaps import MaskedScreen
from gpucore.backends.cpu.screen import MatrixScreen, ProductScreen, Screen
from gpucore.backends.cpu.sweep import Sweeper
from gpucore.backends.interface import (
    Backend,
    Clusters,
    Columns,
    Correlation,
    Similarity,
    Sweep,
    block_corners,
)
from gpucore.measures import Measure
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit
from gpucore.runtime.progress import Advance
from gpucore.runtime.threads import stream
from gpucore.types import Edges

_TASK_COST = 1 << 23  # multiply-adds in one call of the exact arithmetic


class _CpuSimilarity(Similarity):
    """Everything follows from a screen and from the exact value of listed pairs."""

    screen: Screen

    @abstractmethod
    def _values(self, u: Ids, v: Ids) -> Floats:
        """Do the work of `pairs` on the calling thread."""

    def _weigh(self, u: Ids, v: Ids) -> Floats:
        return self._values(u, v)

    def _in_parts(self, function: Any, size: int, cost: int) -> list[Any]:
        step = max(1, _TASK_COST // (cost * self.screen.cost))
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
        return Sweeper(sweep, self.screen, self._weigh).run(self.backend.n_threads, advance)


class CpuCorrelation(_CpuSimilarity, Correlation):
    """Correlations of columns in host memory."""

    def __init__(
        self, backend: Backend, columns: Columns, measure: Measure, min_overlap: int
    ) -> None:
        self.backend, self.columns, self.n_nodes = backend, columns, len(columns.mean)
        self.measure, self.min_overlap = measure, min_overlap
        usable = (columns.count >= min_overlap) & (columns.squares > 0)
        if (columns.count[usable] < columns.n_samples).any():
            self.screen = MaskedScreen(columns, measure.signed, min_overlap, usable)
        else:
            self.screen = ProductScreen(columns, measure.signed)
        # A gapped column without edges yields NaN under either function.
        is_plain = not columns.is_sparse and not isinstance(self.screen, MaskedScreen)
        self._exact = weights.complete_pairs if is_plain else weights.any_pairs

    def _values(self, u: Ids, v: Ids) -> Floats:
        out = np.empty(len(u))
        self._exact(self.columns, self.min_overlap, u, v, out)
        return out

    def _weigh(self, u: Ids, v: Ids) -> Floats:
        return self.measure.weigh(self._values(u, v))

    def top_samples(self, clusters: Clusters) -> tuple[Ids, Floats]:
        count = len(clusters.offsets) - 1
        top, share = np.empty(count, np.int32), np.empty(count)

        def fill(part: slice) -> None:
            weights.top_samples(part.start, part.stop, self.columns, *clusters, top, share)

        self._in_parts(fill, count, int(np.diff(clusters.offsets).max(initial=1)))
        return top, share


class CpuMatrix(_CpuSimilarity):
    """Weights read from a dense matrix in host memory."""

    def __init__(self, backend: Backend, matrix: Any) -> None:
        self.backend, self.n_nodes = backend, len(matrix)
        self.matrix = matrix.T if matrix.flags.f_contiguous else matrix
        self.screen = MatrixScreen(self.matrix)

    def _values(self, u: Ids, v: Ids) -> Floats:
        return np.maximum(self.matrix[u, v], self.matrix[v, u], dtype=np.float64)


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
