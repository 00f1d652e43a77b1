"""The `rapids` back end: the `cuda` one, with forests and shortest paths from cuGraph."""

from gpucore.backends.cuda import CudaBackend
from gpucore.backends.interface import ClusterGraph, Search
from gpucore.backends.rapids.forest import ranked_forest
from gpucore.backends.rapids.library import CuGraph, import_cugraph
from gpucore.backends.rapids.search import RootedSearch
from gpucore.values.graphs import Edges


class RapidsBackend(CudaBackend):
    """Runs on CuPy's current device, or raises `BackendUnavailableError`."""

    name = "rapids"

    def __init__(self, n_threads: int) -> None:
        module = import_cugraph()  # first, because its extra brings CuPy too
        super().__init__(n_threads)
        self._cugraph = CuGraph(module, self.xp)

    def ordered_forest(self, edges: Edges, n_nodes: int) -> Edges:
        return ranked_forest(self._cugraph, self.device, edges, n_nodes)

    def search(self, graph: ClusterGraph) -> Search:
        return RootedSearch(self._cugraph, self.device, graph)
