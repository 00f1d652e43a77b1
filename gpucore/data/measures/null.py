"""How large a correlation gets between variables that have nothing in common."""

from typing import Any

import numpy as np
from scipy import special


def chance_level(n_samples: Any, tail: Any) -> Any:
    """Return the |r| that two Gaussian variables exceed by chance with probability `tail`."""
    return np.sqrt(special.betainccinv(0.5, n_samples / 2 - 1, tail))


def gaussian_tail(n_samples: Any, r: Any, enough: Any = 0.0) -> Any:
    """Return the chance that two Gaussian variables reach this |r|; 1 for 2 samples or fewer.

    A chance of at most `enough` may be an upper bound instead, which is quicker.
    """
    half, rest = np.broadcast_arrays(np.maximum(n_samples / 2 - 1, 0.0), np.fmax(1 - r * r, 0.0))
    tail = np.array(rest**half)
    is_open = (tail > enough) & (half > 0)
    tail[is_open] = special.betainc(half[is_open], 0.5, rest[is_open])
    return tail
