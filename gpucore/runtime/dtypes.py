"""The kinds of array that pass between layers."""

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]
Offsets = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
