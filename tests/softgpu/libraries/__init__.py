"""NumPy in place of the libraries that CuPy calls, which ship as machine code and not as PTX."""

import ctypes
import math
from collections import Counter

import numpy as np

_DEVICE, _SPAN = 0x200000000000, 1 << 36  # as in device.h

calls = Counter()


def view(pointer, dtype, shape, steps=None):
    """View device or host memory as an array. `steps` count items, and default to C order."""
    dtype = np.dtype(dtype)
    steps = steps or [math.prod(shape[k + 1 :]) for k in range(len(shape))]
    last = sum((n - 1) * step for n, step in zip(shape, steps, strict=True))
    address = pointer + _SPAN if 0 <= pointer - _DEVICE < _SPAN else pointer
    memory = (ctypes.c_char * ((last + 1) * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memory, strides=[step * dtype.itemsize for step in steps])
