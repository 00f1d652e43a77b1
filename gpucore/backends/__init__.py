"""The one place where a back end is chosen."""

from typing import Any

from gpucore.backends.interface import Backend
from gpucore.data.inputs.arrays import is_on_device
from gpucore.data.inputs.parameters import check_choice
from gpucore.data.inputs.rapids import is_rapids
from gpucore.runtime.messages import Message
from gpucore.runtime.threads import thread_count
from gpucore.values.graphs import Graph

BACKENDS = ("cpu", "cuda", "rapids")

# In multiply-adds. Below this a CPU ends in about the second that CUDA takes to start.
_WORTH_A_GPU = 1e11


class BackendUnavailableError(RuntimeError):
    """A back end cannot run on this machine; the message says what to install or change."""

    def __init__(self, *parts: object) -> None:
        super().__init__(Message(*parts))


def get_backend(name: str, n_jobs: int | None = -1) -> Backend:
    """Start the named back end, or raise `BackendUnavailableError`. It never falls back."""
    check_choice("backend", name, BACKENDS)
    n_threads = thread_count(n_jobs)
    if name == "cpu":
        from gpucore.backends.cpu import CpuBackend

        return CpuBackend(n_threads)
    if name == "cuda":
        from gpucore.backends.cuda import CudaBackend

        return CudaBackend(n_threads)
    from gpucore.backends.rapids import RapidsBackend

    return RapidsBackend(n_threads)


def choose_backend(name: str, X: Any, work: float, n_jobs: int | None) -> Backend:
    """Resolve "auto" from where X lives and from the job's size in multiply-adds."""
    check_choice("backend", name, ("auto", *BACKENDS))
    if name != "auto":
        return get_backend(name, n_jobs)
    wanted = []
    if is_rapids(X):
        wanted.append("rapids")
    if wanted or is_on_device(X) or (isinstance(X, Graph) and X.resident) or work >= _WORTH_A_GPU:
        wanted.append("cuda")
    for candidate in wanted:
        try:
            return get_backend(candidate, n_jobs)
        except BackendUnavailableError:
            continue
    return get_backend("cpu", n_jobs)
