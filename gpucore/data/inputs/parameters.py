"""Checks of scalar parameters, with errors that name the parameter and what it takes."""

import math
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

import numpy as np

from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import is_whole
from gpucore.runtime.messages import Parameter, Wording


def _refuse(name: str, value: object, kind: str, words: Collection[Any]) -> ParameterError:
    def listed(words: Iterable[Any]) -> str:
        allowed = list(filter(None, [kind, *map(repr, words)]))
        return " or ".join(filter(None, [", ".join(allowed[:-1]), *allowed[-1:]]))

    typed = listed(word for word in words if word is not None) or "left out"
    return ParameterError(
        Parameter(name), " must be ", Wording(listed(words), typed), f", got {value!r}."
    )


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


def check_integer(name: str, value: Any, minimum: int, words: Collection[str | None] = ()) -> Any:
    """Require one of `words`, or a whole number of at least `minimum`; return that as an int."""
    if _is_word(value, words):
        return value
    if not is_whole(value) or value < minimum:
        raise _refuse(name, value, f"an integer >= {minimum}", words)
    return int(value)


def check_number(
    name: str, value: Any, minimum: float = -math.inf, words: Collection[str | None] = ()
) -> None:
    """Require a finite number of at least `minimum`, or one of `words`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (_is_word(value, words) or (is_number and math.isfinite(value) and value >= minimum)):
        kind = "a finite number" + (f" >= {minimum:g}" if minimum > -math.inf else "")
        raise _refuse(name, value, kind, words)


def generator(random_state: Any) -> np.random.Generator:
    """Read `random_state`: a seed, a NumPy Generator or RandomState, or None for fresh entropy."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if not isinstance(random_state, np.random.Generator):
        random_state = check_integer("random_state", random_state, 0, (None,))
    return np.random.default_rng(random_state)
