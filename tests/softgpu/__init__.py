"""A simulated GPU under the real CuPy, which runs the PTX that NVRTC makes of every kernel.

    with simulated_gpu() as machine:
        CoreClustering(backend="cuda").fit(X)
        print(machine.counts)

docs/internals/softgpu.md says what it shows, and what it cannot.
"""

import ctypes
import os
import sys
from contextlib import contextmanager
from functools import cache

from tests.softgpu import build
from tests.softgpu.libraries import cublas, cusparse, thrust
from tests.softgpu.machine import ARCHITECTURE, MEMORY, Machine


class CuPyLoadedError(RuntimeError):
    """CuPy is bound to the real driver already, so this process cannot simulate a device."""


@contextmanager
def simulated_gpu(memory=MEMORY, seed=0):
    """Switch the device on, and yield its `Machine`. While it is off, CuPy finds no driver."""
    machine = connect()
    was_on, machine.state.is_on = machine.state.is_on, True
    _prepare_cupy()
    machine.reset(memory, seed)
    try:
        yield machine
    finally:
        machine.state.is_on, machine.state.architecture = was_on, ARCHITECTURE


@cache
def has_real_gpu():
    """Ask NVIDIA's driver, and leave CuPy unloaded. An empty CUDA_VISIBLE_DEVICES hides a GPU."""
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


@cache
def connect():
    """Send all CUDA calls of this process to the simulated device, and return its `Machine`.

    CuPy copies function pointers from cuda-bindings as it loads, so they are replaced before that.
    """
    if "cupy_backends" in sys.modules:
        raise CuPyLoadedError("The simulated device must be connected before CuPy is imported.")
    from cuda.bindings import cydriver, cyruntime

    machine = Machine()
    for name, capsule in (cydriver.__pyx_capi__ | cyruntime.__pyx_capi__).items():
        if name.startswith("cu"):
            function = getattr(machine.library, name, machine.library.soft_lacking)
            ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(capsule), function)
    os.environ["CUPY_COMPILE_WITH_PTX"] = "1"
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB ships as machine code
    os.environ["CUPY_CACHE_DIR"] = str(build.CACHE / "ptx")
    sys.modules["cupy.cuda.thrust"] = thrust
    return machine


@cache
def _prepare_cupy():
    import cupy
    from cupy_backends.cuda import libs

    for name, standin in {"cublas": cublas, "cusparse": cusparse}.items():
        sys.modules[f"{libs.__name__}.{name}"] = standin
        setattr(libs, name, standin)
    # Importing RAPIDS installs an allocator that does not go through cuda-bindings.
    cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
    # CuPy remembers this, so its own kernels are compiled once, whatever a test sets later.
    assert cupy.cuda.Device().compute_capability == str(ARCHITECTURE)
