"""A stand-in for pylibcugraph that keeps its contract, over CuPy arrays.

Where cuGraph would misread its input, return a wrong tree or all but hang, this raises.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

MOST_BUCKETS_PER_NODE = 4


class ResourceHandle:
    def __init__(self):
        """Take no argument: the stand-in wraps no RAFT handle."""


class GraphProperties:
    def __init__(self, is_symmetric=False, is_multigraph=False):
        self.is_symmetric, self.is_multigraph = is_symmetric, is_multigraph


class SGGraph:
    def __init__(
        self,
        resource_handle,
        graph_properties,
        src_or_offset_array,
        dst_or_index_array,
        weight_array=None,
        store_transposed=False,
        renumber=False,
        *,
        vertices_array=None,
        symmetrize=False,
    ):
        _require(isinstance(resource_handle, ResourceHandle), "a handle is needed", TypeError)
        _require(not store_transposed, "trees and searches need store_transposed=False")
        _require(not renumber, "the stand-in does not renumber")
        tails, heads = _read(src_or_offset_array, np.int32), _read(dst_or_index_array, np.int32)
        weights = _read(weight_array, np.float64, np.float32)
        _require(len(tails) == len(heads) == len(weights), "the arrays differ in length")
        size = max(tails.max(initial=-1), heads.max(initial=-1)) + 1
        if vertices_array is not None:
            nodes = _read(vertices_array, np.int32)
            _require(len(nodes) >= size, "an arc ends outside the vertices")
            size = len(nodes)
            _require((nodes == np.arange(size)).all(), "vertices must be 0..n-1, in order")
        if symmetrize:
            tails, heads, weights = symmetrized(tails, heads, weights)
        keys = tails.astype(np.int64) * size + heads
        order = np.argsort(keys)
        _require((np.diff(keys[order]) > 0).all(), "an arc is repeated")
        if graph_properties.is_symmetric:
            mirror = np.argsort(heads.astype(np.int64) * size + tails)
            pairs = (tails, heads), (heads, tails), (weights, weights)
            is_mirrored = all((a[order] == b[mirror]).all() for a, b in pairs)
            _require(is_mirrored, "a symmetric graph needs both directions of each edge")
        indptr = np.searchsorted(tails[order], np.arange(size + 1)).astype(np.int32)
        self._matrix = sparse.csr_array((weights[order], heads[order], indptr), (size, size))
        self._is_symmetric = graph_properties.is_symmetric


def minimum_spanning_tree(resource_handle, graph, do_expensive_check=False):
    matrix = graph._matrix
    _require(graph._is_symmetric, "the tree of arcs in one direction is wrong")
    _require(matrix.nnz, "a graph without edges has no tree", RuntimeError)
    _require(matrix.dtype == np.float64, "float32 rounds away the noise that breaks ties")
    _require(2 * len(np.unique(abs(matrix.data))) == matrix.nnz, "tied weights give wrong trees")
    _require(matrix.data.all(), "the stand-in takes no zero weight")
    tree = csgraph.minimum_spanning_tree(matrix).tocoo()
    u, v = (ends.astype(np.int32) for ends in tree.coords)
    arcs = np.append(u, v), np.append(v, u), np.tile(tree.data, 2)
    return *_shuffled(*arcs), _upload(np.array([0, 2 * len(u)]))


def sssp(resource_handle, graph, source, cutoff, compute_predecessors, do_expensive_check):
    matrix, size = graph._matrix, graph._matrix.shape[0]
    _require(isinstance(source, int) and 0 <= source < size, f"vertex {source} is not valid.")
    _require(compute_predecessors is True, "compute_predecessors must be True")
    _require((matrix.data >= 0).all(), "negative lengths give wrong distances")
    found, previous = csgraph.dijkstra(matrix, indices=source, return_predecessors=True)
    reached = found < cutoff
    width = 32 * matrix.data.mean() / (matrix.nnz / size)
    is_quick = width > 0 and found[reached].max() <= MOST_BUCKETS_PER_NODE * size * width
    _require(is_quick, "the search would walk through countless empty buckets", RuntimeError)
    return _shuffled(
        np.arange(size, dtype=np.int32),
        np.where(reached, found, np.finfo(matrix.dtype).max).astype(matrix.dtype),
        np.where(reached & (previous >= 0), previous, -1).astype(np.int32),
    )


def symmetrized(tails, heads, weights):
    """Keep the lightest of repeated arcs, then give both directions the mean of the two."""
    arcs = {}
    for tail, head, weight in sorted(zip(tails, heads, weights, strict=True), reverse=True):
        arcs[tail, head] = weight
    arcs = {(b, a): w for (a, b), w in arcs.items()} | {
        (a, b): (w + arcs.get((b, a), w)) / 2 for (a, b), w in arcs.items()
    }
    return *map(np.array, zip(*arcs, strict=True)), np.array(list(arcs.values()))


def _require(holds, message, error=ValueError):
    if not holds:
        raise error(f"pylibcugraph stand-in: {message}")


def _read(array, *dtypes):
    _require(hasattr(array, "__cuda_array_interface__"), "a device array is needed", TypeError)
    _require(array.ndim == 1 and array.flags.c_contiguous, "a strided array would be misread")
    _require(array.dtype in dtypes, f"{array.dtype} is not supported here", TypeError)
    return array.get()


def _upload(array):
    import cupy

    is_null = cupy.cuda.get_current_stream().ptr == 0
    _require(is_null, "a result is zeroed on the current stream while another fills it")
    return cupy.asarray(array)


def _shuffled(*arrays):
    order = np.random.default_rng(0).permutation(len(arrays[0]))
    return tuple(_upload(array[order]) for array in arrays)
