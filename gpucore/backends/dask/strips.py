"""Cut a sweep into the parts that workers take."""

from itertools import pairwise

import numpy as np

from gpucore.backends.interface import (
    Sweep,
)


def strips(sweep: Sweep, count: int) -> list[tuple[int, int]]:
    """Cut a sweep's columns into at most `count` ranges that hold equally many pairs."""
    power = 2 if sweep.rows is None else 1
    cuts = np.linspace(sweep.start**power, sweep.stop**power, count + 1) ** (1 / power)
    return list(pairwise(np.unique(cuts.round().astype(np.int64)).tolist()))


def area(sweep: Sweep, start: int, stop: int) -> float:
    """Return how many of a sweep's pairs lie in a range of its columns."""
    height = (start + stop - 1) / 2 if sweep.rows is None else len(sweep.rows)
    return height * (stop - start)
