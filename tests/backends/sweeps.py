"""Sweeps whose decisions are close, and what any back end must keep of them."""

import numpy as np

from gpucore.backends.interface import NO_NODE, Sweep
from gpucore.values.graphs import Edges


def sweeps(weights, nodes, seed):
    """Yield sweeps whose bars are real pairs' weights, so that many decisions are close or tied."""
    rng, size = np.random.default_rng(seed), len(nodes)
    u, v = np.nonzero(np.triu(weights > 0, 1))
    picked = rng.integers(len(u), size=40)
    u, v = u[picked].astype(np.int32), v[picked].astype(np.int32)
    bars = Edges(u, v, weights[u, v])
    bars = bars.take(np.lexsort((v, u, -bars.weight)))
    bars.u[-1] = bars.v[-1] = NO_NODE
    gaps = (40 * rng.random(size - 1) ** 30).astype(np.int32)
    whole = Sweep(rng.permutation(nodes), gaps, bars, None, 0, size)
    rows = np.flatnonzero(rng.random(size) < 0.6).astype(np.int32)
    yield whole
    yield whole._replace(rows=rows)
    yield whole._replace(start=size // 3, stop=size - 5)
    yield whole._replace(rows=rows[::20].copy(), start=size // 2, stop=size // 2 + 5)


def winners(weights, sweep):
    """List the edges that a sweep keeps, straight from its definition."""
    nodes, gaps, bars, rows, start, stop = sweep
    found = set()
    for i in range(len(nodes)) if rows is None else rows:
        bar = np.concatenate(
            [np.maximum.accumulate(gaps[:i][::-1])[::-1], [0], np.maximum.accumulate(gaps[i:])]
        )
        u, v = np.minimum(nodes[i], nodes), np.maximum(nodes[i], nodes)
        w, j = weights[u, v], np.arange(len(nodes))
        wins_tie = (u < bars.u[bar]) | ((u == bars.u[bar]) & (v < bars.v[bar]))
        wins = (w > bars.weight[bar]) | ((w == bars.weight[bar]) & wins_tie)
        wins &= (start <= j) & (j < stop) & (j > i if rows is None else j != i)
        found |= set(zip(u[wins], v[wins], w[wins], strict=True))
    return found


def check(found, reference, nodes, seed=0):
    everything = np.arange(reference.n_nodes, dtype=np.int32)
    weights = reference.block(everything, everything)
    for sweep in sweeps(weights, nodes, seed):
        visited = []
        batches = (found.backend.fetch(*batch) for batch in found.candidates(sweep, visited.append))
        edges = [edge for batch in batches for edge in zip(*batch, strict=True)]
        assert set(edges) == winners(weights, sweep)
        if sweep.rows is None:
            assert len(edges) == len(set(edges))
            assert sum(visited) == sum(range(sweep.start, sweep.stop))


def level_sweep(size, level):
    bar = Edges(np.int32([NO_NODE]), np.int32([NO_NODE]), np.array([level]))
    return Sweep(np.arange(size, dtype=np.int32), np.zeros(size - 1, np.int32), bar, None, 0, size)
