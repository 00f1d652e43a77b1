"""Run the `cuda` back end without a GPU: its kernels on the CPU, behind a strict CuPy stand-in.

    with emulated_cupy() as cupy:
        CoreClustering(backend="cuda").fit(X)
        print(cupy.machine.counts)

It shows logic, not speed or memory ordering.
"""

import sys
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.emulator.arrays import ndarray
from tests.emulator.functions import FUNCTIONS
from tests.emulator.kernels import RawModule
from tests.emulator.machine import TF32, CUDARuntimeError, OutOfMemoryError, Stream, machine

_CONSTANTS = "bool_ float32 float64 inf int32 int64 nan uint8 uint32 uint64"
_CUDA_VERSION = 13000


def _build():
    module = ModuleType("cupy")
    module.__spec__ = ModuleSpec("cupy", None)
    vars(module).update(
        FUNCTIONS,
        **{name: getattr(np, name) for name in _CONSTANTS.split()},
        __version__="14.2.0",
        machine=machine,
        ndarray=ndarray,
        RawModule=RawModule,
        is_available=lambda: True,
        # Freed arrays go straight back to the emulated device, so the pool holds nothing.
        get_default_memory_pool=lambda: SimpleNamespace(
            free_all_blocks=lambda: None,
            free_bytes=lambda: 0,
            get_limit=lambda: 0,
            total_bytes=lambda: machine.used,
            used_bytes=lambda: machine.used,
        ),
        _core=SimpleNamespace(
            _routines_linalg=SimpleNamespace(
                COMPUTE_TYPE_TF32=TF32,
                get_compute_type=lambda dtype: machine.compute_type,
                set_compute_type=lambda dtype, kind: setattr(machine, "compute_type", kind),
            )
        ),
        cuda=SimpleNamespace(
            get_current_stream=lambda: machine.streams[-1],
            Stream=Stream,
            memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
            runtime=SimpleNamespace(
                CUDARuntimeError=CUDARuntimeError,
                deviceSynchronize=Stream.null.synchronize,
                driverGetVersion=lambda: _CUDA_VERSION,
                runtimeGetVersion=lambda: _CUDA_VERSION,
                getDevice=lambda: 0,
                getDeviceCount=lambda: 1,
                getDeviceProperties=lambda device: {
                    "name": b"emulator",
                    "major": 9,
                    "minor": 0,
                    "totalGlobalMem": machine.memory,
                },
                memGetInfo=lambda: (machine.free, machine.memory),
            ),
        ),
    )
    return module


standin = _build()


@contextmanager
def emulated_cupy(memory=4 << 30, seed=0):
    """Make `import cupy` give the stand-in, with `memory` bytes free and a seeded schedule."""
    cupy_with_device()  # the real CuPy cannot be looked for once the stand-in hides it
    previous = sys.modules.get("cupy")
    sys.modules["cupy"] = standin
    machine.reset(memory, seed)
    try:
        yield standin
    finally:
        sys.modules.pop("cupy", None)
        if previous is not None:
            sys.modules["cupy"] = previous


@cache
def cupy_with_device():
    """Return the real CuPy if it is installed and finds a GPU, and otherwise None."""
    try:
        import cupy

        return cupy if cupy.cuda.runtime.getDeviceCount() else None
    except (ImportError, RuntimeError):
        return None
