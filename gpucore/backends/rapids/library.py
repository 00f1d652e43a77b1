"""Every call of cuGraph. They go to pylibcugraph, its array layer, which needs no cuDF frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpucore.backends import BackendUnavailableError
from gpucore.exceptions import ParameterError
from gpucore.runtime.messages import Parameter
from gpucore.runtime.optional import install_hint

MAX_ARCS = 2**31 - 2  # the spanning tree takes only int32 edge ids


def import_cugraph() -> Any:
    """Return pylibcugraph, or raise an error that says how to get it."""
    try:
        import pylibcugraph
        from pylibcugraph import minimum_spanning_tree  # noqa: F401  (old releases lack it)
    except (ImportError, OSError) as error:
        raise BackendUnavailableError(
            Parameter("backend", "rapids"),
            f" needs cuGraph, which could not be imported ({error}). ",
            f"{install_hint('rapids13', 'rapids12')}, to match the driver's CUDA version. Or use ",
            Parameter("backend", "cuda"),
            ", which gives the same result.",
        ) from error
    return pylibcugraph


class CuGraph:
    """cuGraph's algorithms over CuPy arrays."""

    def __init__(self, module: Any, xp: Any) -> None:
        self._module, self._xp = module, xp
        self._handle = module.ResourceHandle()

    def graph(self, tails: Any, heads: Any, weights: Any, n_nodes: int, is_symmetric: bool) -> Any:
        """Build a graph from distinct arcs, as contiguous int32, int32 and float64 arrays.

        cuGraph ignores strides. Left to symmetrise the arcs itself, it would average weights.
        """
        if len(weights) > MAX_ARCS:
            raise ParameterError(
                f"cuGraph takes at most {MAX_ARCS // 2:,} edges, and this step has ",
                f"{len(weights) // 2:,}. Use ",
                Parameter("backend", "cuda"),
                ".",
            )
        nodes = self._xp.arange(n_nodes, dtype=np.int32)
        with self._calling():
            return self._module.SGGraph(
                self._handle,
                self._module.GraphProperties(is_symmetric=is_symmetric, is_multigraph=False),
                tails,
                heads,
                weight_array=weights,
                vertices_array=nodes,
                store_transposed=False,
                renumber=False,
            )

    def minimum_forest(self, graph: Any) -> tuple[Any, Any, Any]:
        """Return the tails, heads and weights of the forest's arcs: both ways, in any order."""
        with self._calling():
            return self._module.minimum_spanning_tree(self._handle, graph, False)[:3]

    def distances(self, graph: Any, source: int) -> Any:
        """Return the distance of each node, with the largest float where there is no path."""
        with self._calling():
            nodes, found, _ = self._module.sssp(self._handle, graph, source, np.inf, True, False)
        distances = self._xp.empty(len(nodes), np.float64)
        distances[nodes] = found
        return distances

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """Order cuGraph's stream with CuPy's, and word a failed allocation as the device does.

        pylibcugraph zeroes a result on CuPy's current stream and then fills it on its own. Only
        the null stream is sure to finish first.
        """
        self._xp.cuda.runtime.deviceSynchronize()
        try:
            with self._xp.cuda.Stream.null:
                yield
        except MemoryError as error:
            raise MemoryError(f"cuGraph is out of memory: {error}") from error
        self._xp.cuda.runtime.deviceSynchronize()
