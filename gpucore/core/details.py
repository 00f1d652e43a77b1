"""What a fit records about its clusters and variables, so that it need not keep the data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.interface import Clusters, Correlation, Groups, Similarity, block_corners
from gpucore.core import subgraphs
from gpucore.core.clusters import list_members
from gpucore.core.representatives import find_centres
from gpucore.core.source import OUTSIDE_A_CORE, TOO_WEAK, USABLE, Source
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.memory import require_memory
from gpucore.runtime.progress import Advance, progress
from gpucore.runtime.threads import over_ranges
from gpucore.types import Edges, Graph

BLOCK_ENTRIES = 1 << 22  # of the clusters' weight matrices that are held at once


@dataclass
class Details:
    """Arrays by cluster, then arrays by variable; None where they do not apply."""

    representatives: Ids  # -1 when they were not asked for
    lowest: Floats  # the lowest direct similarity between two members
    reasons: NDArray[np.int8]  # positions in `REASONS`
    top_sample: Ids | None = None
    top_share: Floats | None = None
    # The signed similarity of each member to its representative, or else to its lowest member.
    to_anchor: Floats | None = None


def describe_clusters(
    source: Source, groups: Groups, forest: Edges | None, level: float, centres: bool
) -> Details:
    """Find the representatives if `centres`, and the figures that summaries show."""
    count = len(groups.coherence)
    details = Details(
        np.full(count, -1, np.int32),
        np.full(count, np.inf),
        _reasons(source, groups, forest, level),
    )
    with progress("Representatives", count) as advance:
        if isinstance(source.weights, Graph):
            _describe_graph(source, source.weights, groups, centres, details, advance)
        elif count:
            _describe_dense(source.weights, groups, centres, details, advance)
    return details


def _reasons(
    source: Source, groups: Groups, forest: Edges | None, level: float
) -> NDArray[np.int8]:
    edges = source.weights.edges if isinstance(source.weights, Graph) else forest
    assert edges is not None
    reasons = np.where(source.status == USABLE, np.int8(TOO_WEAK), source.status)
    threads = {"n_threads": source.backend.n_threads, "grain": 1 << 20}
    over_ranges(_mark_linked, edges.size, *edges, level, groups.labels, reasons, **threads)
    return reasons


def _describe_graph(
    source: Source, graph: Graph, groups: Groups, centres: bool, details: Details, advance: Advance
) -> None:
    backend, count = source.backend, len(groups.coherence)
    work = *graph.edges, groups.labels, count
    threads = {"n_threads": backend.n_threads, "grain": max(1 << 20, 8 * count)}
    details.lowest = np.min(over_ranges(_lowest_edges, graph.n_edges, *work, **threads), axis=0)
    if not (centres and count):
        return
    clusters = list_members(groups)
    positions = np.empty(graph.n_nodes, np.int32)
    for part, batch in subgraphs.batches(clusters, np.diff(clusters.offsets), backend.search_nodes):
        inner = subgraphs.from_graph(graph, groups.labels, batch, groups.coherence[part], positions)
        details.representatives[part] = batch.members[find_centres(backend, inner, advance).nodes]
    details.to_anchor = np.where(groups.labels < 0, np.nan, 0.0)
    _edges_to_centres(*graph.edges, groups.labels, details.representatives, details.to_anchor)
    details.to_anchor[details.representatives] = np.nan


def _describe_dense(
    similarity: Similarity, groups: Groups, centres: bool, details: Details, advance: Advance
) -> None:
    backend, clusters = similarity.backend, list_members(groups)
    sizes = np.diff(clusters.offsets)
    require_memory(
        20 * int(sizes.max()) ** 2,
        f"The weights inside a cluster of {sizes.max():,} variables",
        "Lower min_cluster_size.",
    )
    for part, batch in subgraphs.batches(clusters, sizes**2, BLOCK_ENTRIES):
        blocks = similarity.cluster_blocks(batch)
        details.lowest[part] = np.fmin.reduceat(blocks, block_corners(batch.offsets)[:-1])
        if centres:
            coherence = groups.coherence[part]
            inner = subgraphs.from_blocks(blocks, batch.offsets, coherence, backend.n_threads)
            found = find_centres(backend, inner, advance)
            details.representatives[part] = batch.members[found.nodes]
    _relate_to_anchors(similarity, clusters, centres, details)
    if isinstance(similarity, Correlation):
        details.top_sample, details.top_share = similarity.top_samples(clusters)


def _relate_to_anchors(
    similarity: Similarity, clusters: Clusters, centres: bool, details: Details
) -> None:
    members, offsets = clusters
    anchors = details.representatives if centres else members[offsets[:-1]]
    details.to_anchor = np.full(similarity.n_nodes, np.nan)
    details.to_anchor[members] = similarity.pairs(members, np.repeat(anchors, np.diff(offsets)))


@jit
def _mark_linked(
    start: int, stop: int, u: Ids, v: Ids, weight: Floats, level: float, labels: Ids,
    reasons: NDArray[np.int8],
) -> None:  # fmt: skip
    """Mark the ends of edges that reach `level`. Threads that meet at a node write one value."""
    for edge in range(start, stop):
        if weight[edge] >= level:
            for node in (u[edge], v[edge]):
                reasons[node] = OUTSIDE_A_CORE if labels[node] < 0 else USABLE


@jit
def _lowest_edges(
    start: int, stop: int, u: Ids, v: Ids, weight: Floats, labels: Ids, count: int
) -> Floats:
    lowest = np.empty(count + 1)  # the last takes the edges that are in no cluster
    for label in range(count + 1):
        lowest[label] = np.inf
    for edge in range(start, stop):
        label = labels[u[edge]] if labels[u[edge]] == labels[v[edge]] else -1
        if weight[edge] < lowest[label]:
            lowest[label] = weight[edge]
    return lowest[:count]


@jit
def _edges_to_centres(
    u: Ids, v: Ids, weight: Floats, labels: Ids, centres: Ids, to_anchor: Floats
) -> None:
    for edge in range(len(u)):
        for node, other in ((u[edge], v[edge]), (v[edge], u[edge])):
            if labels[node] >= 0 and centres[labels[node]] == other:
                to_anchor[node] = weight[edge]
