"""The settings of the simulated device, and counts of what the host asks of it."""

import ctypes
import traceback
from collections import Counter
from dataclasses import dataclass

from gpucore.backends.cuda.sources import kernel_names
from tests.softgpu import build, libraries

MEMORY = 4 << 30
ARCHITECTURE = 90

_Build = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_uint64)


class State(ctypes.Structure):
    """As in `api.cpp`."""

    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("is_on", "architecture", "capacity", "used")),
        *((name, ctypes.c_uint64) for name in ("peak", "syncs", "bytes_up", "bytes_down")),
        ("build", _Build),
    )


@dataclass(frozen=True)
class Counts:
    """Work asked of the device. Syncs and bytes include those that CuPy makes for itself."""

    launches: int  # of gpucore's kernels
    operations: int  # launches of CuPy's kernels, and its sorts and matrix products
    syncs: int
    bytes_up: int
    bytes_down: int


class Machine:
    """The one simulated device of a process."""

    def __init__(self):
        self.library = ctypes.CDLL(str(build.device_library()))
        self.library.soft_start.restype = ctypes.POINTER(State)
        self.library.soft_launches.restype = ctypes.c_char_p
        self.state = self.library.soft_start().contents
        self.state.architecture, self.state.build = ARCHITECTURE, _build

    def reset(self, memory=MEMORY, seed=0):
        """Count afresh, with `memory` bytes free beside the arrays that still live.

        `seed` decides the order in which threads take their turns.
        """
        import cupy

        cupy.get_default_memory_pool().free_all_blocks()
        state = self.state
        state.capacity, state.peak = state.used + memory, state.used
        state.syncs = state.bytes_up = state.bytes_down = 0
        self.library.soft_reset(ctypes.c_uint64(seed))
        libraries.calls.clear()

    @property
    def launched(self):
        """How often each kernel, and each call of a library, has run since the last reset."""
        lines = map(str.split, self.library.soft_launches().decode().splitlines())
        return Counter({name: int(count) for name, count in lines}) + libraries.calls

    @property
    def peak_bytes(self):
        """The most memory held since the last reset, with what CuPy's pool kept in reserve."""
        return self.state.peak

    @property
    def counts(self):
        launched, state = self.launched, self.state
        ours = sum(launched[name] for name in kernel_names())
        return Counts(ours, launched.total() - ours, state.syncs, state.bytes_up, state.bytes_down)


@_Build
def _build(ptx, path, room):
    try:
        found = bytes(build.module_library(ptx.decode())) + b"\0"
    except BaseException:  # nothing can be raised through C
        traceback.print_exc()
        return False
    ctypes.memmove(path, found, min(len(found), room))
    return True
