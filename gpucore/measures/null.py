"""How large a correlation gets between variables that have nothing in common."""

from typing import Any

import numpy as np
from scipy import special


def chance_level(n_samples: Any, tail: float) -> Any:
    """Return the |r| that two Gaussian variables exceed by chance with probability `tail`."""
    return np.sqrt(special.betainccinv(0.5, n_samples / 2 - 1, tail))
