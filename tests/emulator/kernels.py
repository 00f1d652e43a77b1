"""Stand-ins for `cupy.RawModule` and its kernels: g++ builds the source, and fibres run it."""

import ctypes
import hashlib
import os
import platform
import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from tests.emulator.arrays import ndarray
from tests.emulator.machine import machine

HERE = Path(__file__).parent
SANITIZE = "GPUCORE_EMULATOR_SANITIZE"

_FLAGS = "-std=c++17 -shared -fPIC -fvisibility=hidden -ffp-contract=off -fno-math-errno"
_FAST = "-O3 -fno-trapping-math"
_CHECKED = "-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"
_KERNEL = re.compile(r'extern "C" __global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(')
_PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}
_MAX_GRID = (2**31 - 1, 65535)
_MAX_THREADS = 1024


class KernelFault(AssertionError):
    """A launch that would fail, hang or misread its arguments on a device."""


def sanitizer_environment():
    """Return the environment for a Python process whose kernels run under ASan and UBSan."""
    libraries = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    settings = {SANITIZE: "1", "ASAN_OPTIONS": "detect_leaks=0", "LD_PRELOAD": " ".join(libraries)}
    return {**os.environ, **settings}


@cache
def _library(code):
    """Build the source, or take it from the cache beside the compiled Python files."""
    flags = f"{_FLAGS} {_CHECKED if os.environ.get(SANITIZE) else _FAST}".split()
    cpuinfo = Path("/proc/cpuinfo")
    if platform.machine() == "x86_64" and cpuinfo.exists() and " avx2" in cpuinfo.read_text():
        flags.append("-mavx2")
    exports = "".join(f"EXPORT({name})\n" for name in _KERNEL.findall(code))
    text = f'#include "device.h"\n{code}\n{exports}'
    headers = [path.read_text() for path in sorted(HERE.glob("*.h"))]
    digest = hashlib.sha256("".join([text, *headers, *flags]).encode()).hexdigest()
    path = HERE / "__pycache__" / f"kernels-{digest[:20]}.so"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        command = ["g++", *flags, f"-I{HERE}", "-xc++", "-", "-o", draft]
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        result = subprocess.run(
            command, input=text, text=True, capture_output=True, env=environment
        )
        if result.returncode:
            raise KernelFault(result.stderr)
        draft.replace(path)
    return ctypes.PyDLL(str(path))  # it holds the GIL, since the fibres' state is global


class RawModule:
    def __init__(self, code=None, *, options=()):
        if "--fmad=false" not in options:
            raise KernelFault("The emulator never fuses a multiply and an add; pass --fmad=false.")
        self._code = code

    def get_function(self, name):
        return RawKernel(_library(self._code), name)


class RawKernel:
    """A kernel that checks what CuPy leaves unchecked: widths, dtypes and strides."""

    def __init__(self, library, name):
        self.name = name
        described = (ctypes.c_int * 192)()
        count = getattr(library, f"signature_{name}")(described)
        self._parameters = [
            (bool(is_pointer), chr(kind), width)
            for is_pointer, kind, width in np.reshape(described, (-1, 3))[:count].tolist()
        ]
        self._launch = getattr(library, f"launch_{name}")
        self._launch.argtypes = [ctypes.c_void_p, *[ctypes.c_uint] * 3, ctypes.c_uint64]
        self._launch.restype = ctypes.c_char_p

    def __call__(self, grid, block, args):
        if not all(isinstance(part, tuple) for part in (grid, block, args)):
            raise TypeError("grid, block and args must be tuples.")
        (threads,), (x, y) = block, (*grid, 1) if len(grid) == 1 else grid
        if not (0 < x <= _MAX_GRID[0] and 0 < y <= _MAX_GRID[1] and 0 < threads <= _MAX_THREADS):
            raise KernelFault(f"{self.name}: invalid grid {grid} or block {block}")
        if len(args) != len(self._parameters):
            raise KernelFault(f"{self.name} takes {len(self._parameters)} arguments")
        values = [self._bytes(index, value) for index, value in enumerate(args)]
        machine.counts.launches += 1
        machine.kernels.add(self.name)
        addresses = (ctypes.c_char_p * len(values))(*values)
        fault = self._launch(addresses, x, y, threads, machine.schedule.getrandbits(64))
        if fault:
            raise KernelFault(f"{self.name}: {fault.decode()}")

    def _bytes(self, index, value):
        value = _PYTHON_SCALARS.get(type(value), lambda same: same)(value)
        is_pointer = isinstance(value, ndarray)
        if not is_pointer and not (isinstance(value, np.generic | np.ndarray) and value.size == 1):
            raise TypeError(f"Unsupported type {type(value)}")
        given, wanted = (is_pointer, value.dtype.kind, value.itemsize), self._parameters[index]
        if given != wanted:
            raise KernelFault(
                f"{self.name}: argument {index} is (pointer, kind, width) {given}, not {wanted}"
            )
        if is_pointer and not value.flags.c_contiguous:
            raise KernelFault(f"{self.name}: argument {index} has strides, which a kernel ignores")
        return (np.uint64(value.data.ptr) if is_pointer else value).tobytes()
