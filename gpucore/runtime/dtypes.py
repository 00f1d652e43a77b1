"""The kinds of array that pass between layers."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]
Offsets = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.integer[Any]]  # positions or counts, of any width
Index = Any  # one integer in compiled code, which chooses its width


def is_whole(value: object) -> bool:
    """Tell whether a scalar is a whole number of any type; R sends numbers as floats."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return isinstance(value, Integral) or float(value).is_integer()
