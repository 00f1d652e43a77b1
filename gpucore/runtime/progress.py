"""Progress bars for long steps."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

DELAY_SECONDS = 2.0
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"

Advance = Callable[[float], object]


def ignore(amount: float) -> None:
    """Take the place of a bar where nobody watches."""


def is_watched() -> bool:
    """Tell whether messages go to a terminal or a notebook."""
    return bool(sys.modules.get("ipykernel") or (sys.stderr and sys.stderr.isatty()))


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """Yield `advance(amount)`. The bar shows after a delay, on a terminal or in a notebook."""
    if not is_watched():
        yield ignore
        return
    with tqdm(
        desc=description, total=total, delay=DELAY_SECONDS, leave=False, bar_format=_FORMAT
    ) as bar:
        yield lambda amount: bar.update(min(amount, total - bar.n))
