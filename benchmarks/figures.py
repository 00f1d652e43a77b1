"""Write a benchmark's figure."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure


@contextmanager
def panels(path: Path, count: int, height: float = 4.0, width: float = 5.0) -> Iterator[list]:
    """Yield a row of axes, then save them."""
    figure = Figure(figsize=(width * count, height), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    yield axes
    figure.savefig(path, dpi=130)
    print(f"Figure: {path}")
