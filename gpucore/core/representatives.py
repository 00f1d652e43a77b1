"""The exact centre of each cluster, from a few shortest-path searches instead of all of them.

Every member has a lower bound on its total distance, and the next search starts from the lowest.

- Before any search: a path of two edges or more from u to v is at least as long as the shortest
  edge at u plus the shortest at v. In a tight, complete cluster that is already exact, and a member
  whose own edges add up to less than every other bound wins without a search.
- After a search from s, the triangle inequality bounds u's total distance to any region R by
  | |R| d(s, u) - Σ d(s, v) |. Each region keeps its best bound over all searches, so searches on
  different sides of a member add up. (With one region this is Newling and Fleuret's trimed.)
- In a loose, dense cluster all distances are alike, and neither rules anyone out. There all pairs'
  distances in float32 cost as much as a few dozen searches, and leave only the near ties.
- In a large, sparse cluster the CPU first runs these searches on shortcuts, which is far quicker.
  Their sums are rounded differently, so they too only give bounds, and leave the near ties.
"""

from typing import NamedTuple

import numpy as np

from gpucore.backends.interface import Backend, ClusterGraph
from gpucore.data.inputs.arrays import to_host
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.progress import Advance
from gpucore.values.members import runs_within

# All pairs are taken once size³ is at most this many times the edges that searches have read. They
# then cost about ten times what was spent, and going on may cost a thousand times that.
ALL_PAIRS_PRICE = 1024
SMALLEST_SQUARE = 32  # members; fewer are all searched in no time
_SQUARE_ENTRIES = 1 << 26  # held at once, unless a cluster has nearly as many edges


class Centres(NamedTuple):
    """Each cluster's centre, as a node of the cluster graph, and how many searches it took."""

    nodes: Ids
    n_searches: Offsets


def length_scales(coherence: Floats) -> Floats:
    """Return the power of two near each cluster's coherence that multiplies its lengths 1/w.

    That changes no comparison, and leaves every node a path of edges no longer than 2, so sums
    cannot overflow.
    """
    return np.ldexp(1.0, np.frexp(coherence)[1] - 1)


def find_centres(backend: Backend, graph: ClusterGraph, advance: Advance) -> Centres:
    """Search all clusters in step until no unsearched member can change any answer."""
    bounds, sizes = backend.bounds(graph), np.diff(graph.offsets)
    active, n_searches = bounds.sources >= 0, np.zeros(len(sizes), np.int64)
    advance(len(sizes) - int(active.sum()))
    if not active.any():
        return Centres(bounds.centres, n_searches)
    search = backend.search(graph)
    switch = _all_pairs_round(sizes, np.diff(to_host(graph.indptr[graph.offsets])))
    while active.any():
        n_searches += active
        due = np.flatnonzero(active & (n_searches == switch))
        for run in runs_within(sizes[due] ** 2, _SQUARE_ENTRIES) if len(due) else ():
            bounds.use_all_pairs(due[run])
        bounds.tighten(search(bounds.sources))
        advance(int((active & (bounds.sources < 0)).sum()))
        active = bounds.sources >= 0
    return Centres(bounds.centres, n_searches)


def _all_pairs_round(sizes: Offsets, n_edges: Offsets) -> Floats:
    """Return the round in which each cluster takes all pairs, or 0 if that would never pay.

    It is a power of two, so that clusters take them together.
    """
    rounds = 2 ** np.ceil(np.log2(np.maximum(sizes**3.0 / (ALL_PAIRS_PRICE * n_edges + 1), 2)))
    fits = sizes**2 <= np.maximum(_SQUARE_ENTRIES, 4 * n_edges)
    return np.where(fits & (sizes >= SMALLEST_SQUARE) & (4 * rounds <= sizes), rounds, 0)
