"""The one place where a back end is chosen."""

from contextlib import suppress
from typing import Any

from gpucore.backends.costs import Job
from gpucore.backends.interface import Backend
from gpucore.data.inputs.arrays import is_on_device
from gpucore.data.inputs.parameters import check_choice
from gpucore.data.inputs.rapids import is_rapids
from gpucore.runtime.messages import Message
from gpucore.runtime.threads import thread_count
from gpucore.values.graphs import Graph

BACKENDS = ("cpu", "cuda", "rapids")

_ROOM = 1.5  # times a job's data must be free on a GPU, since each step takes a share of the rest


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


def choose_backend(name: str, X: Any, job: Job, n_jobs: int | None) -> Backend:
    """Resolve "auto": the GPU where X lies on one, or where the job fits it and should gain."""
    check_choice("backend", name, ("auto", *BACKENDS))
    if name != "auto":
        return get_backend(name, n_jobs)
    if is_rapids(X):
        with suppress(BackendUnavailableError):
            return get_backend("rapids", n_jobs)
    is_there = is_rapids(X) or is_on_device(X) or (isinstance(X, Graph) and X.resident)
    if is_there or job.gains_from_a_gpu(thread_count(n_jobs)):
        with suppress(BackendUnavailableError):
            cuda: Any = get_backend("cuda", n_jobs)
            if is_there or _ROOM * job.n_bytes <= cuda.device.free_bytes():
                return cuda
    return get_backend("cpu", n_jobs)
