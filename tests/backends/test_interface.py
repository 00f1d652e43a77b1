"""The contract of each heavy step, apart from the logic that calls it."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from gpucore.backends import get_backend
from gpucore.backends.interface import Sweep
from gpucore.core.forest import with_floor
from gpucore.core.opening import open_source
from gpucore.data.inputs.arrays import to_host
from gpucore.runtime.progress import ignore
from gpucore.values.graphs import Edges
from tests import oracle, samples


@pytest.mark.parametrize("kind", ["modules", "copies", "outliers"])
@pytest.mark.parametrize(("n_rows", "start", "stop"), [(0, 0, 300), (0, 70, 201), (9, 31, 290)])
def test_a_sweep_keeps_exactly_the_pairs_that_beat_their_bar(backend, kind, n_rows, start, stop):
    rng = np.random.default_rng(0)
    similarity = open_source(samples.data(kind, 0, p=330), backend=backend).weights
    usable = open_source(samples.data(kind, 0, p=330), backend="cpu").usable
    everyone = np.arange(330, dtype=np.int32)
    W = np.nan_to_num(to_host(similarity.block(everyone, everyone)))
    u, v, weight = map(np.array, zip(*oracle.ordered_edges(W)[:9000:30], strict=True))
    bars = with_floor(Edges(u.astype(np.int32), v.astype(np.int32), weight), weight[-1])
    nodes = rng.permutation(usable)[:300]
    gaps = (bars.size * rng.random(299) ** 20).astype(np.int32)
    rows = np.sort(rng.choice(300, n_rows, replace=False)).astype(np.int32) if n_rows else None

    expected, keys = set(), [(-w, a, b) for a, b, w in oracle.edge_list(bars)]
    for j in range(start, stop):
        for i in range(j) if rows is None else rows[rows != j]:
            a, b = sorted((nodes[i], nodes[j]))
            if (-W[a, b], a, b) < keys[gaps[min(i, j) : max(i, j)].max()]:
                expected.add((a, b, W[a, b]))
    batches = similarity.candidates(Sweep(nodes, gaps, bars, rows, start, stop), ignore)
    found = {edge for batch in batches for edge in oracle.edge_list(Edges(*map(to_host, batch)))}
    assert len(expected) > 20
    assert found == expected


@pytest.mark.parametrize("power", [1, 8, 60])
@pytest.mark.parametrize("share", [0.02, 0.9])
def test_searches_give_the_bits_of_dijkstras(backend, monkeypatch, power, share):
    monkeypatch.setattr("gpucore.backends.cpu.search.SEARCHES_BEFORE_SORTING", 4)
    rng = np.random.default_rng(0)
    blocks = []
    for size in (170, 2, 31):
        W = np.triu(rng.random((size, size)) ** power * (rng.random((size, size)) < share), 1)
        W[np.arange(size - 1), np.arange(1, size)] += 0.01
        blocks.append((W + W.T).ravel())
    offsets = np.array([0, 170, 172, 203])
    graph = get_backend("cpu").subgraphs.from_blocks(
        np.concatenate(blocks), offsets, np.ones(3) / 128
    )
    matrix = sparse.csr_array((graph.lengths, graph.neighbours, graph.indptr), copy=True)
    search = get_backend(backend).search(graph)
    for call in range(6):
        sources = rng.integers(offsets[:-1], offsets[1:]).astype(np.int32)
        sources[1] = sources[1] if call < 2 else -1
        expected = dijkstra(matrix, indices=sources[sources >= 0], min_only=True)
        searched = np.isfinite(expected)
        np.testing.assert_array_equal(to_host(search(sources))[searched], expected[searched])


@pytest.mark.parametrize("spread", ["tied", "few", "uniform", "skewed"])
def test_strongest_follows_the_total_order(backend, spread):
    rng = np.random.default_rng(0)
    size = 200_000 if backend == "cpu" else 3000
    u = rng.integers(500, size=size, dtype=np.int32)
    v = u + rng.integers(1, 10**9, size=size, dtype=np.int32)
    weight = {
        "tied": np.ones(size),
        "few": rng.integers(1, 40, size) / 7,
        "uniform": rng.random(size),
        "skewed": np.append(1 + 2.0**-52 * rng.integers(900, size=size - 2), [5e-324, 1e308]),
    }[spread]
    edges = Edges(u, v, weight)
    batches = [edges.take(slice(100)), Edges.empty(), edges.take(slice(100, None))]
    found = get_backend(backend, 3).strongest(batches, size - 7)
    np.testing.assert_array_equal(found, edges.take(np.lexsort((v, u, -weight))[:-7]))
