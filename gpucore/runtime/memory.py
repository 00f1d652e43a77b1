"""Refuse work that cannot fit, before allocating for it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from gpucore.runtime.messages import Message

_ALWAYS_FITS = 1 << 26
_LINE_BYTES = 64

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of cgroups: its controller, and its names for the limit, the use and the cache.
_VERSIONS = {
    "": ("memory.max", "memory.current", "{}_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_{}_file"),
}


def require_memory(n_bytes: float, what: str, advice: str = "") -> None:
    """Raise MemoryError, with the size needed, if `what` exceeds the free host memory."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_memory()):
        sizes = f" needs {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free."
        raise MemoryError(Message(what, sizes, " " if advice else "", advice))


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Allocate zeros that start on a cache line, so that no vector load straddles two."""
    size, itemsize = math.prod(shape), np.dtype(dtype).itemsize
    memory = np.zeros(size + _LINE_BYTES // itemsize, dtype)
    return memory[-memory.ctypes.data % _LINE_BYTES // itemsize :][:size].reshape(shape)


def free_memory() -> int:
    """Return the bytes left under the machine's, the container's and the process's limits."""
    return max(min(psutil.virtual_memory().available, *_in_process(), *_in_container(), 2**62), 0)


def _in_process() -> Iterator[int]:
    if hasattr(psutil, "RLIMIT_AS"):
        used = (process := psutil.Process()).memory_info()
        for name, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(name)[0]) != psutil.RLIM_INFINITY:
                yield limit - size


def _in_container() -> Iterator[int]:
    """A limit may sit on any group above this process's. The kernel gives cached files back."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _VERSIONS:
            continue
        *sizes, cache = _VERSIONS[controller]
        own = Path(path.lstrip("/"))
        for folder in (CGROUPS / controller / group for group in (own, *own.parents)):
            with suppress(OSError, ValueError):  # not mounted here, or the limit is "max"
                limit, used = (int((folder / name).read_text()) for name in sizes)
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                cached = (stats.get(cache.format(age), 0) for age in ("active", "inactive"))
                yield limit - used + sum(map(int, cached))
