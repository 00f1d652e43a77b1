"""Tell host arrays from device arrays, and move between them without loading CuPy early."""

import sys
from typing import Any

import numpy as np

from gpucore.runtime.optional import optional

_DLPACK_CUDA = (2, 13)  # kDLCUDA, kDLCUDAManaged


def library(value: object) -> str:
    """Name the top-level package that defines the value's type."""
    return type(value).__module__.partition(".")[0]


def is_on_device(value: Any) -> bool:
    """Tell whether the value is an array, sparse matrix or frame in GPU memory."""
    if library(value) in ("cupy", "cupyx", "cudf"):
        return True
    if hasattr(type(value), "__dlpack_device__"):
        return value.__dlpack_device__()[0] in _DLPACK_CUDA
    return hasattr(value, "__cuda_array_interface__")


def as_cupy(value: Any) -> Any:
    """View a dense device array, through DLPack or the CUDA array interface, as a CuPy array."""
    cupy = optional("cupy", "Reading an array in GPU memory", "cuda13", "cuda12")
    if isinstance(value, cupy.ndarray):
        return value
    value = _detached(value)
    return cupy.from_dlpack(value) if hasattr(value, "__dlpack__") else cupy.asarray(value)


def to_host(value: Any) -> Any:
    """Copy a device value to its NumPy, SciPy or pandas twin; return host values as they are."""
    if not is_on_device(value):
        value = _detached(value)
        is_dlpack_only = hasattr(type(value), "__dlpack__") and not hasattr(value, "__array__")
        return np.from_dlpack(value) if is_dlpack_only else value
    if library(value) == "cudf":
        return value.to_pandas()
    return value.get() if library(value) == "cupyx" else as_cupy(value).get()


def _detached(value: Any) -> Any:
    """PyTorch refuses to export a tensor that tracks gradients."""
    return value.detach() if getattr(type(value), "requires_grad", None) is not None else value


def array_module(array: Any) -> Any:
    """Return CuPy for one of its arrays, and NumPy for anything else."""
    return sys.modules["cupy"] if library(array) == "cupy" else np
