"""The GPU as the back end sees it: start-up, memory, transfers and checked launches."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends import BackendUnavailableError
from gpucore.backends.cuda.sources import OPTIONS, Declared, signatures, source
from gpucore.runtime.messages import Message, Parameter, Wording
from gpucore.runtime.optional import install_hint

BLOCK = 256
REPORT = Message(
    "Please report this, with the output of ", Wording("gpucore.doctor()", "gpucore doctor"), "."
)

_INSTALL = f"{install_hint('cuda13', 'cuda12')}, to match the driver's CUDA version"
_OR_CPU = Message(". Or use ", Parameter("backend", "cpu"), ", which gives the same result.")
# The values of cudaError_t.
_OLD_DRIVER, _NO_DEVICE = 35, 100
# What libraries say when an allocation of their own fails, outside CuPy's pool.
_NO_MEMORY_WORDS = ("out of memory", "out_of_memory", "alloc_failed", "bad_alloc")
# `cupy.asarray` stages a copy in pinned memory, which is slow to allocate in bulk.
_STAGED_BYTES = 1 << 22
_JOINED_BYTES = 1 << 26  # beyond this, a second copy on the device costs more than a wait
_MOST_SCRATCH = 1 << 31


class Matrix(NamedTuple):
    """A resident float32 or float64 matrix, as the struct in `common.cuh`."""

    words: Any
    row_step: int
    column_step: int
    is_double: bool


class Device:
    """The current CUDA device. All work goes to CuPy's current stream, so it runs in order."""

    def __init__(self) -> None:
        self.xp = _working_cupy()

    def scratch_bytes(self) -> int:
        """Return how much one step may take for itself: a share of what can still be allocated."""
        return min(self.free_bytes() // 3, _MOST_SCRATCH)

    def free_bytes(self) -> int:
        """Return how much can still be allocated."""
        pool = self.xp.get_default_memory_pool()
        free = self.xp.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        if pool.get_limit():
            free = min(free, pool.get_limit() - pool.used_bytes())
        return free

    def resident(self, values: Any) -> Any:
        """Return a host or device array as a C-ordered array on this device."""
        if not isinstance(values, np.ndarray) or values.nbytes <= _STAGED_BYTES:
            return self.xp.asarray(values, order="C")
        array = self.xp.empty(values.shape, values.dtype)
        array.set(np.ascontiguousarray(values))
        return array

    def fetch(self, *arrays: Any) -> list[Any]:
        """Copy device arrays to the host. Unless they are large, they travel as one."""
        if len(arrays) < 2 or sum(array.nbytes for array in arrays) > _JOINED_BYTES:
            return [array.get() for array in arrays]
        order = sorted(range(len(arrays)), key=lambda k: -arrays[k].itemsize)  # keeps all aligned
        # CuPy's `ravel` may return a strided view, whose bytes cannot be viewed.
        flat = [self.xp.ascontiguousarray(arrays[k]).ravel() for k in order]
        joined = self.xp.concatenate([each.view(np.uint8) for each in flat]).get()
        stops = np.cumsum([arrays[k].nbytes for k in order])
        parts = dict(zip(order, np.split(joined, stops[:-1]), strict=True))
        return [parts[k].view(array.dtype).reshape(array.shape) for k, array in enumerate(arrays)]

    def matrix(self, values: Any) -> Matrix:
        """Make a matrix readable by kernels; a contiguous device array is not copied."""
        n_rows, n_columns = values.shape
        if abs(values.strides[0]) < abs(values.strides[1]):
            flat, steps = self.resident(values.T), (1, n_rows)
        else:
            flat, steps = self.resident(values), (n_columns, 1)
        return Matrix(flat.ravel().view(np.uint32), *steps, values.dtype == np.float64)

    def steps(self, count: int, step: int) -> Iterator[tuple[int, int]]:
        """Yield the start and size of each part of `range(count)`, of `step` items or else one.

        It waits for the device between parts, so that Ctrl-C never finds much work queued.
        """
        step = max(step, 1)
        for first in range(0, count, step):
            if first:
                self.xp.cuda.get_current_stream().synchronize()
            yield first, min(step, count - first)

    def launch(self, kernel: str, n_threads: int, *args: Any) -> None:
        """Run "file.kernel" on at least `n_threads` threads, which may be none."""
        self.launch_blocks(kernel, (-(-int(n_threads) // BLOCK),), BLOCK, *args)

    def launch_blocks(self, kernel: str, grid: tuple[int, ...], threads: int, *args: Any) -> None:
        """Run "file.kernel" on a grid, after checking arrays and casting scalars.

        CuPy checks neither. A struct is filled from the argument's attributes, by name.
        """
        if 0 in grid:
            return
        stem, name = kernel.split(".")
        pairs = zip(signatures(stem)[name], args, strict=True)
        values = tuple(self._argument(parameter, value) for parameter, value in pairs)
        _function(self.xp, stem, name)(grid, (threads,), values)

    @contextmanager
    def explaining_memory(self) -> Iterator[None]:
        """Turn every way of running out of device memory into one error that says what to do."""
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            if not (
                isinstance(error, self.xp.cuda.memory.OutOfMemoryError)
                or any(words in str(error).lower() for words in _NO_MEMORY_WORDS)
            ):
                raise
            advice = (
                "The GPU has too little free memory for this job. Free some (nvidia-smi lists "
                "what holds it), choose a larger GPU with CUDA_VISIBLE_DEVICES, or pass fewer "
                "variables"
            )
            raise MemoryError(Message(advice, _OR_CPU)) from error

    def _argument(self, parameter: Declared, value: Any) -> Any:
        if parameter.is_pointer:
            return self._checked(parameter, value)
        if parameter.members:
            # CuPy passes a NumPy array of one element by value.
            return np.array([self._record(parameter, value)], parameter.dtype)
        return np.array(self._record(parameter, value), parameter.dtype)[()]

    def _record(self, parameter: Declared, value: Any) -> Any:
        if parameter.is_pointer:
            return self._checked(parameter, value).data.ptr
        if parameter.members:
            return tuple(
                self._record(each, getattr(value, each.name)) for each in parameter.members
            )
        # NumPy refuses a Python integer that does not fit, but would wrap one of its own.
        return value.item() if isinstance(value, np.generic) else value

    def _checked(self, parameter: Declared, array: Any) -> Any:
        if not (
            isinstance(array, self.xp.ndarray)
            and array.dtype == parameter.dtype
            and array.flags.c_contiguous
        ):
            raise TypeError(f"{parameter.name} must be a contiguous {parameter.dtype} CuPy array.")
        return array


@cache
def _module(xp: ModuleType, stem: str) -> Any:
    return xp.RawModule(code=source(stem), options=OPTIONS)


@cache
def _function(xp: ModuleType, stem: str, name: str) -> Any:
    return _module(xp, stem).get_function(name)


def _working_cupy() -> Any:
    """Return CuPy once it has reached a device, or raise an error that says what is missing."""
    try:
        import cupy
    except ImportError as error:
        raise BackendUnavailableError(
            f"GPU back ends need CuPy, which could not be imported. {_INSTALL}", _OR_CPU
        ) from error
    runtime = cupy.cuda.runtime
    try:
        if not runtime.getDeviceCount():
            raise runtime.CUDARuntimeError(_NO_DEVICE)
    except runtime.CUDARuntimeError as error:
        raise BackendUnavailableError(_reason(runtime, error), _OR_CPU) from error
    try:
        _function(cupy, "forest", "take_edges")
    except Exception as error:  # a missing compiler, an unsupported GPU and a busy one all differ
        raise BackendUnavailableError(
            f"CuPy finds a GPU but cannot load a kernel on it ({error}). Check with nvidia-smi "
            f"that the GPU is free, and that CUDA's compiler is installed. {_INSTALL}",
            _OR_CPU,
        ) from error
    return cupy


def _reason(runtime: Any, error: Any) -> str:
    if error.status == _NO_DEVICE:
        return (
            "The NVIDIA driver finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES (in a "
            "container, pass --gpus all)"
        )
    if error.status != _OLD_DRIVER:
        return f"CUDA could not start ({error}). Check that nvidia-smi runs"
    driver = runtime.driverGetVersion()
    if not driver:
        return "No NVIDIA driver was found. Install one (in a container, pass --gpus all)"
    return (
        f"The NVIDIA driver supports CUDA {driver // 1000}.{driver % 1000 // 10}, which is too old "
        "for the installed CuPy. Update the driver, replace CuPy with the build for that version "
        "(gpucore's cuda12 extra for CUDA 12)"
    )
