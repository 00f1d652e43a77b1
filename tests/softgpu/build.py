"""Compile the device and its kernels. Each library is cached under a hash of all its sources."""

import fcntl
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

from tests.softgpu.translate import normalized, translate

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpucore-softgpu")

_NATIVE = Path(__file__).parent / "native"
_LIBRARY = ["-std=c++20", "-w", "-shared", "-fPIC", "-pipe", f"-I{_NATIVE}"]
# The checks that these two turn off would take a switch of stacks for an attack.
_DEVICE = ["-O2", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-Wl,-Bsymbolic"]
# Integers wrap, and a multiply and an add are fused only where the PTX says so.
_KERNELS = ["-O1", "-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-mfma", "-mf16c"]


@cache
def device_library():
    """Return the path of the library that takes the place of CUDA's driver and runtime."""
    from cuda.pathfinder import find_nvidia_header_directory

    sources = [path.read_text() for path in sorted(_NATIVE.iterdir())]
    headers = f"-I{find_nvidia_header_directory('cudart')}"
    return _compiled([*sources, *_DEVICE], [*_DEVICE, headers, *_NATIVE.glob("*.cpp")])


def module_library(ptx):
    """Return the path of a library with the kernels of a PTX module."""
    code, device = translate(normalized(ptx)), device_library()
    arguments = [*_KERNELS, "-xc++", "-", "-xnone", "-nostdlib", device, "-lm", "-lc", "-lgcc"]
    return _compiled([code, device.name, *_KERNELS], arguments, code)


def _compiled(contents, arguments, code=""):
    digest = hashlib.sha256("\0".join(contents).encode()).hexdigest()
    path = CACHE / f"{digest[:24]}.so"
    CACHE.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # other processes wait for the one that compiles
        if not path.exists():
            draft = path.with_suffix(".draft")
            command = ["g++", *_LIBRARY, *arguments, "-o", draft]
            subprocess.run(command, input=code, text=True, check=True)
            draft.replace(path)
    return path
