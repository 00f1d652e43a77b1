"""Estimate whether a job would end sooner on a GPU. Work is counted in multiply-adds."""

from typing import Any, NamedTuple

from scipy import sparse

# A second's worth: of one core in the 8-bit screen, as measured, and of a modest GPU, as estimated.
_CORE_WORK, _GPU_WORK, _UPLOAD_BYTES = 8e10, 1e13, 5e9
_START_SECONDS = 1.0  # for CUDA and the kernels

_VALUE_WORK = 200  # that a core spends on each value, whatever it is multiplied with
_SPARSE_WORK = 7  # that one multiply-add of a stored value costs a core
_EDGE_WORK = 1e4  # that one edge of a graph costs a CPU, little of which threads can share
_ENTRY_WORK = 500  # that one entry of the products of codes costs a core, in all forests together
_PARTNERS = 1 / 6  # of all genes are fuller than that of a typical code, and are multiplied by it


class Job(NamedTuple):
    """What a job asks of a CPU and of a GPU. The empty job stays where its input is."""

    cpu_work: float = 0.0
    gpu_work: float = 0.0
    n_bytes: float = 0.0  # that go to the GPU and stay there
    is_threaded: bool = True

    @classmethod
    def of_pairs(cls, values: Any, n_pairs: float, length: int) -> "Job":
        """Weigh pairs of a table's columns or rows. A GPU multiplies all their zeros too."""
        work, n_values = n_pairs * length, values.shape[0] * values.shape[1]
        if not sparse.issparse(values):
            return cls(work + _VALUE_WORK * n_values, work, 8 * n_values)
        share = min(_SPARSE_WORK * values.nnz / n_values, 1)
        return cls(share * work + _VALUE_WORK * values.nnz, work, 12 * values.nnz)

    @classmethod
    def of_codes(cls, n_cells: int, n_genes: int, n_codes: int) -> "Job":
        """Sum the products of codes, which pass through a GPU a block at a time."""
        cpu_work = _PARTNERS * n_genes * n_codes + _ENTRY_WORK * n_genes**2
        # Tensor cores multiply bytes twice as fast as the numbers of a screen.
        return cls(cpu_work, n_cells * n_genes**2 / 4, 8 * n_genes**2)

    @classmethod
    def of_graph(cls, n_edges: int) -> "Job":
        """Cluster a sparse graph."""
        return cls(_EDGE_WORK * n_edges, _EDGE_WORK * n_edges, 16 * n_edges, is_threaded=False)

    def gains_from_a_gpu(self, n_threads: int) -> bool:
        """Tell whether a GPU should end sooner than this many threads."""
        on_cpu = self.cpu_work / _CORE_WORK / (n_threads if self.is_threaded else 1)
        return _START_SECONDS + self.n_bytes / _UPLOAD_BYTES + self.gpu_work / _GPU_WORK < on_cpu
