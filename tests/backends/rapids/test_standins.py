"""The cuGraph stand-in is as awkward as the real one, and refuses what that would get wrong."""

import numpy as np
import pytest

from tests.backends.rapids import standin_pylibcugraph as plc

PATH = [0, 1, 2, 3, 4], [1, 2, 3, 4, 5]


@pytest.fixture
def build(cupy):
    def build(u, v, weights, ids=np.int32, step=1, is_symmetric=True, symmetrize=True):
        u, v = (cupy.asarray(np.repeat(ends, step).astype(ids))[::step] for ends in (u, v))
        weights = cupy.asarray(np.array(weights, np.float64))
        properties = plc.GraphProperties(is_symmetric=is_symmetric)
        return plc.SGGraph(plc.ResourceHandle(), properties, u, v, weights, symmetrize=symmetrize)

    return build


def search(graph, source, cutoff=np.inf):
    nodes, distances, _ = plc.sssp(None, graph, source, cutoff, True, False)
    return dict(zip(nodes.tolist(), distances.tolist(), strict=True))


def test_a_tree_comes_in_both_directions_and_shuffled(build):
    u, v, weights, _ = plc.minimum_spanning_tree(None, build(*PATH, [1, 2, 3, 4, 5]))
    arcs = list(zip(u.tolist(), v.tolist(), weights.tolist(), strict=True))
    assert set(arcs) == {arc for k in range(5) for arc in ((k, k + 1, k + 1), (k + 1, k, k + 1))}
    assert arcs != sorted(arcs)
    assert u.dtype == v.dtype == np.int32


def test_searches_are_shuffled_and_end_in_the_largest_float(build):
    graph = build(*PATH, [1, 0, 1, 1, 1], is_symmetric=False, symmetrize=False)
    found, far = search(graph, 1, cutoff=2), np.finfo(np.float64).max
    assert found == {0: far, 1: 0, 2: 0, 3: 1, 4: far, 5: far}
    assert list(found) != sorted(found)


def test_symmetrising_averages_duplicates(build):
    assert search(build([0, 0, 1], [1, 1, 0], [2, 9, 4]), 0) == {0: 0, 1: 3}


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        ([1, 2, 3, 4, 5], {"step": 2}, "strided"),
        ([1, 2, 3, 4, 5], {"ids": np.int64}, "int64"),
        ([1, 2, 3, 4, 5], {"symmetrize": False}, "both directions"),
        ([1, 2, 3, 4, 5], {"symmetrize": False, "is_symmetric": False}, "one direction"),
        ([1, 2, 3, 4, 4], {}, "tied"),
        ([1, 2, 3, 4, -4], {}, "tied"),
    ],
)
def test_bad_trees_are_refused(build, weights, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        plc.minimum_spanning_tree(None, build(*PATH, weights, **options))


def test_searches_that_would_hardly_end_are_refused(build):
    with pytest.raises(RuntimeError, match="buckets"):
        search(build(*PATH, [0] * 5), 0)
    u, v = np.triu_indices(149, 1)
    with pytest.raises(RuntimeError, match="buckets"):
        search(build([*u, 0], [*v, 149], [1e-30] * len(u) + [1.5]), 0)
