"""Refuse work that cannot fit, before allocating for it."""

import psutil

from gpucore.messages import Message

_ALWAYS_FITS = 1 << 26


def require_memory(n_bytes: float, what: str, advice: str = "") -> None:
    """Raise MemoryError, with the size needed, if `what` exceeds the free host memory."""
    if n_bytes <= _ALWAYS_FITS:
        return
    free = psutil.virtual_memory().available
    if n_bytes > free:
        sizes = f"needs {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free"
        raise MemoryError(Message(what, f" {sizes}.", " " * bool(advice), advice))
