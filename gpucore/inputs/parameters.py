"""Checks of scalar parameters, with errors that name the parameter and what it takes."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def _refuse(name: str, value: object, kind: str, words: Collection[Any]) -> ValueError:
    allowed = [kind] * bool(kind) + [repr(word) for word in words]
    listed = " or ".join(filter(None, [", ".join(allowed[:-1]), allowed[-1]]))
    return ValueError(f"{name} must be {listed}, got {value!r}.")


def _is_word(value: object, words: Collection[Any]) -> bool:
    return (value is None or isinstance(value, str)) and value in words


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    """Require one of the given words."""
    if not _is_word(value, choices):
        raise _refuse(name, value, "", choices)


def check_flag(name: str, value: Any) -> None:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        raise _refuse(name, value, "", (True, False))


def check_integer(name: str, value: Any, minimum: int, words: Collection[str | None] = ()) -> None:
    """Require an integer of at least `minimum`, or one of `words`."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not (_is_word(value, words) or (is_integer and value >= minimum)):
        raise _refuse(name, value, f"an integer >= {minimum}", words)


def check_number(
    name: str, value: Any, minimum: float = -math.inf, words: Collection[str | None] = ()
) -> None:
    """Require a finite number of at least `minimum`, or one of `words`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (_is_word(value, words) or (is_number and math.isfinite(value) and value >= minimum)):
        kind = "a finite number" + (f" >= {minimum:g}" if minimum > -math.inf else "")
        raise _refuse(name, value, kind, words)
