"""The emulated device: its memory, and counts of what the host asks of it."""

import random
import weakref
from dataclasses import dataclass, field

FLOAT32, TF32 = "float32", "TF32"


class OutOfMemoryError(MemoryError):
    """As `cupy.cuda.memory.OutOfMemoryError`."""


class CUDARuntimeError(RuntimeError):
    """As `cupy.cuda.runtime.CUDARuntimeError`."""

    def __init__(self, status):
        super().__init__(f"CUDA runtime status {status}")
        self.status = status


class Stream:
    """As `cupy.cuda.Stream`. Work is done at once, whichever stream is current."""

    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else id(self)

    def __enter__(self):
        machine.streams.append(self)
        return self

    def __exit__(self, *error):
        machine.streams.pop()

    def synchronize(self):
        machine.counts.syncs += 1


Stream.null = Stream(null=True)


@dataclass
class Counts:
    """Work asked of the device. `operations` are calls of CuPy's own kernels and libraries."""

    launches: int = 0
    operations: int = 0
    syncs: int = 0
    bytes_up: int = 0
    bytes_down: int = 0


@dataclass
class Machine:
    """Settings and counters; the stand-in shows its one instance as `cupy.machine`."""

    memory: int = 4 << 30
    used: int = 0
    peak: int = 0
    counts: Counts = field(default_factory=Counts)
    kernels: set[str] = field(default_factory=set)  # that have been launched
    schedule: random.Random = field(default_factory=random.Random)
    streams: list[Stream] = field(default_factory=lambda: [Stream.null])  # the last is current
    compute_type: str = FLOAT32  # of float32 matrix products

    def reset(self, memory=4 << 30, seed=0):
        """Start counting afresh, with `memory` bytes free beside the arrays that still live."""
        self.memory, self.peak, self.counts = self.used + memory, self.used, Counts()
        self.kernels.clear()
        self.schedule.seed(seed)

    @property
    def free(self):
        return self.memory - self.used

    def allocate(self, owner):
        """Charge for a NumPy array's bytes for as long as it, or a view of it, lives."""
        if owner.nbytes > self.free:
            raise OutOfMemoryError(f"Out of memory allocating {owner.nbytes:,} bytes.")
        self.used += owner.nbytes
        self.peak = max(self.peak, self.used)
        weakref.finalize(owner, self._release, owner.nbytes).atexit = False

    def _release(self, n_bytes):
        self.used -= n_bytes


machine = Machine()
