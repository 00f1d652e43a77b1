"""What a fit records about its clusters and variables, so that it need not keep the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.interface import Backend, Clusters, Correlation, Groups, Similarity
from gpucore.core.representatives import find_centres, length_scales
from gpucore.core.source import OUTSIDE_A_CORE, TOO_WEAK, USABLE, Source
from gpucore.data.inputs.arrays import to_host
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Message, Parameter
from gpucore.runtime.progress import Advance, progress
from gpucore.values.graphs import Edges, Graph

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
    if isinstance(source.weights, Graph):
        return _describe_graph(source.backend, source.weights, groups, level, centres)
    assert forest is not None
    similarity, clusters = source.weights, Clusters.of(groups.labels)
    is_linked, is_strong = np.zeros(source.n_nodes, np.bool_), forest.weight >= level
    is_linked[forest.u[is_strong]] = is_linked[forest.v[is_strong]] = True
    reasons = np.where(source.status == USABLE, _reasons(is_linked, groups.labels), source.status)
    details = Details(*_read_blocks(similarity, clusters, groups.coherence, centres), reasons)
    if len(groups.coherence):
        members, offsets = clusters
        anchors = details.representatives if centres else members[offsets[:-1]]
        details.to_anchor = np.full(source.n_nodes, np.nan)
        details.to_anchor[members] = similarity.pairs(members, anchors[clusters.owners])
        if isinstance(similarity, Correlation):
            details.top_sample, details.top_share = similarity.top_samples(clusters)
    return details


def dense_centres(similarity: Similarity, groups: Groups) -> Ids:
    """Return the representative of each connected group, of any size."""
    return _read_blocks(similarity, Clusters.of(groups.labels), groups.coherence, True)[0]


def _reasons(is_linked: Any, labels: Any) -> Any:
    """Say why usable variables are unclustered, on either side; members get `USABLE`, or 0."""
    return (is_linked * np.int8(OUTSIDE_A_CORE - TOO_WEAK) + np.int8(TOO_WEAK)) * (labels < 0)


def _read_blocks(
    similarity: Similarity, clusters: Clusters, coherence: Floats, centres: bool
) -> tuple[Ids, Floats]:
    """Return each cluster's representative, or -1 unless `centres`, and its lowest weight."""
    backend, sizes, scales = similarity.backend, clusters.sizes, length_scales(coherence)
    largest = int(sizes.max(initial=0))
    require_memory(
        24 * largest**2,
        f"Holding the weights inside a cluster of {largest:,} variables",
        Message("Lower ", Parameter("min_cluster_size"), "."),
    )
    found, lowest = np.full(len(sizes), -1, np.int32), np.empty(len(sizes))
    with progress("Representatives", len(sizes)) as advance:
        for run, _, batch in clusters.batches(sizes**2, BLOCK_ENTRIES):
            blocks = similarity.cluster_blocks(batch)
            lowest[run] = backend.subgraphs.lowest(blocks, batch.offsets)
            if centres:
                inner = backend.subgraphs.from_blocks(blocks, batch.offsets, scales[run])
                del blocks
                found[run] = batch.members[find_centres(backend, inner, advance).nodes]
    return found, lowest


def _describe_graph(
    backend: Backend, graph: Graph, groups: Groups, level: float, centres: bool
) -> Details:
    count, labels = len(groups.coherence), backend.xp.asarray(groups.labels)
    is_linked, lowest = backend.subgraphs.survey(graph, labels, count, level)
    details = Details(np.full(count, -1, np.int32), lowest, to_host(_reasons(is_linked, labels)))
    if centres and count:
        with progress("Representatives", count) as advance:
            details.representatives = graph_centres(backend, graph, groups, advance)
        details.to_anchor = _edges_to(backend, graph, groups.labels, details.representatives)
    return details


def graph_centres(backend: Backend, graph: Graph, groups: Groups, advance: Advance) -> Ids:
    """Return the representative of each cluster of a graph."""
    clusters, scales, parts = Clusters.of(groups.labels), length_scales(groups.coherence), []
    for run, _, batch in clusters.batches(clusters.sizes, backend.subgraphs.batch_nodes()):
        inner = backend.subgraphs.from_graph(graph, batch, scales[run])
        parts.append(batch.members[find_centres(backend, inner, advance).nodes])
    return np.concatenate(parts)


def _edges_to(backend: Backend, graph: Graph, labels: Ids, centres: Ids) -> Floats:
    """Return the weight of each member's edge to its centre, or 0; NaN for other nodes."""
    xp, edges = backend.xp, backend.subgraphs.edges(graph)
    is_centre = xp.zeros(graph.n_nodes, np.bool_)
    is_centre[xp.asarray(centres)] = True
    near = xp.flatnonzero(is_centre[edges.u] | is_centre[edges.v])
    u, v, weight = backend.fetch(*edges.take(near))
    weights, is_inside = np.where(labels < 0, np.nan, 0.0), labels[u] == labels[v]
    weights[u[is_inside]] = weights[v[is_inside]] = weight[is_inside]
    weights[centres] = np.nan
    return weights
