"""A back end that runs large sweeps on a cluster, and everything else on the client's own."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gpucore.backends.dask import rows
from gpucore.backends.dask.crew import Crew, check_client
from gpucore.backends.dask.strips import area
from gpucore.backends.interface import (
    Backend,
    Bounds,
    ClusterGraph,
    Clusters,
    ColumnCorrelation,
    Columns,
    Groups,
    Products,
    Search,
    Similarity,
    Sums,
    Sweep,
    Task,
)
from gpucore.data.inputs.blocks import BlockFunction, RowBlocks
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.progress import Advance
from gpucore.values.graphs import Edges, Graph

STRIP_WORK = 1e9  # the fewest multiply-adds that repay a trip to the cluster

_PAIR_WORK = 32  # what a pair costs besides its product


class DistributedBackend(Backend):
    """A local back end whose large sweeps run on a cluster, which holds data within `running`.

    `name` is the back end that was asked for; each worker resolves "auto" for itself.
    """

    def __init__(self, local: Backend, client: Any, name: str) -> None:
        check_client(client)
        self.name, self.xp = local.name, local.xp
        self.n_threads, self.subgraphs = local.n_threads, local.subgraphs
        self.sums = local.sums
        self._local, self._client, self._wanted = local, client, name
        self._crews: list[Crew] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with self._local.running():
                yield
        finally:
            for crew in self._crews:
                crew.release()

    def correlation(
        self, columns: Columns, measure: Measure, min_overlap: int
    ) -> ColumnCorrelation:
        local = self._local.correlation(columns, measure, min_overlap)
        self._crews.append(Crew(self._client, local, self._wanted))
        return _SharedCorrelation(local, self._crews[-1])

    def columns(self, values: Any, measure: Measure) -> Columns:
        return self._local.columns(values, measure)

    def over_blocks(self, function: BlockFunction, blocks: RowBlocks) -> Iterator[Any]:
        if not blocks.is_lazy:  # sending the rows would take longer than a pass over them
            return self._local.over_blocks(function, blocks)
        return rows.over_blocks(self._client, function, blocks)

    def wants_matrix(self, n_bytes: int, n_entries: int, n_stored: int) -> bool:
        return self._local.wants_matrix(n_bytes, n_entries, n_stored)

    def stored_products(self, blocks: Iterable[Any], places: Ids) -> Products:
        return self._local.stored_products(blocks, places)

    def sum_products(self, codes: RowBlocks, places: Ids) -> Sums:
        return rows.sum_products(self._client, self._wanted, codes, places)

    def products(self, sums: Sums, places: Ids) -> Products:
        return self._local.products(sums, places)

    def given(self, matrix: Any) -> Similarity:
        return self._local.given(matrix)

    def spanning_forest(self, batches: Sequence[Edges], n_nodes: int) -> Edges:
        return self._local.spanning_forest(batches, n_nodes)

    def strongest(self, batches: Sequence[Edges], count: int) -> Edges:
        return self._local.strongest(batches, count)

    def label(self, graph: Graph, method: str, size: int, level: float) -> Groups:
        return self._local.label(graph, method, size, level)

    def search(self, graph: ClusterGraph) -> Search:
        return self._local.search(graph)

    def bounds(self, graph: ClusterGraph) -> Bounds:
        return self._local.bounds(graph)


class _SharedCorrelation(ColumnCorrelation):
    """The crew's data; `local` is the same on the client."""

    def __init__(self, local: ColumnCorrelation, crew: Crew) -> None:
        self.backend, self.n_nodes, self.columns = local.backend, local.n_nodes, local.columns
        self.measure, self.min_overlap = local.measure, local.min_overlap
        self._local, self._crew = local, crew

    def reduce(self, task: Task, sweep: Sweep, advance: Advance) -> Edges:
        work = area(sweep, sweep.start, sweep.stop) * (self.columns.n_samples + _PAIR_WORK)
        if work < 2 * STRIP_WORK:
            return task(self._local, sweep, advance)
        return self._crew.run(task, sweep, int(work / STRIP_WORK), advance)

    def pairs(self, u: Ids, v: Ids) -> Floats:
        return self._local.pairs(u, v)

    def block(self, rows: Ids, columns: Ids) -> Any:
        return self._local.block(rows, columns)

    def cluster_blocks(self, clusters: Clusters) -> Any:
        return self._local.cluster_blocks(clusters)

    def candidates(self, sweep: Sweep, advance: Advance) -> Iterator[Edges]:
        return self._local.candidates(sweep, advance)

    def top_samples(self, clusters: Clusters) -> tuple[Ids, Floats]:
        return self._local.top_samples(clusters)
