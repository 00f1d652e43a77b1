"""Round distances, so that those which differ only by noise tie."""

import math

import numpy as np

from gpucore.runtime.jit import jit

SIGNIFICANT = -1  # in place of a number of decimals: keep 12 significant digits
MAX_DECIMALS = 150

_ONE = 300
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_ONE, _ONE + 1)])


@jit
def rounded(distance: float, decimals: int, reference: float) -> tuple[float, float]:
    """Round a distance >= 0, halves upwards, and return it with the unit of its last digit.

    The result never falls as the distance rises. Significant digits are counted on `reference`
    where that is larger: 1 - r is known no better than 1 is.
    """
    significant = decimals == SIGNIFICANT
    if significant:
        size = max(distance, reference, 1e-280)
        decade = _ONE + math.floor(math.log10(size))
        decade += int(size >= _POWERS[decade + 1]) - int(size < _POWERS[decade])
        decimals = 11 - (decade - _ONE)
    power, unit = _POWERS[_ONE + abs(decimals)], _POWERS[_ONE - decimals]
    scaled = distance * power if decimals >= 0 else distance / power
    # The margins lift a half that binary arithmetic left just short, such as 1.005 * 100.
    units = np.floor(scaled * (1 + 4e-16) + (0.5 + 1e-9))
    if significant and (units == 1e11 or units == 1e12):
        # Most powers of ten are inexact, and a decade's top must equal the next one's bottom.
        return _POWERS[_ONE - decimals + 11 + int(units == 1e12)], unit
    return (units / power if decimals >= 0 else units * power), unit
