"""Convert the text of an option to its value."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any


def number(kind: type, minimum: float = -math.inf, *words: str) -> Callable[[str], Any]:
    """Return a converter that takes a finite `kind` of at least `minimum`, or one of `words`."""
    wanted = "a whole number" if kind is int else "a number"
    if minimum > -math.inf:
        wanted += f" >= {minimum}"
    wanted = " or ".join([wanted, *words])

    def convert(text: str) -> Any:
        if text in words:
            return text
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not (minimum <= value and abs(value) < math.inf):
            raise argparse.ArgumentTypeError(f"expected {wanted}, got {text!r}")
        return value

    return convert


def path(text: str) -> Path:
    if not text:  # an unset shell variable, which would otherwise mean the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def encoding(text: str) -> str:
    try:
        " ".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a text encoding") from None
    return text
