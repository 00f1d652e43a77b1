"""What can make a pair look alike without being related."""

from enum import IntEnum


class Cause(IntEnum):
    """Why a pair that reaches the level is not significant."""

    FEW_VALUES = 0  # skewed or tied values, so that a few samples decide
    OVERLAP = 1
    DEPTH = 2
    REPEATS = 3
    SERIAL = 4
    SPREAD = 5  # some samples vary far more than others
