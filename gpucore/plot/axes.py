"""What every plot shares: the Axes to draw on, and names that stay plain text."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpucore.runtime.optional import optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

# Keyword arguments for any matplotlib text that holds users' names, such as "$5 to $10" or "a_b".
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def get_axes(ax: "Axes | None", figsize: tuple[float, float] = (8.0, 4.5)) -> "Axes":
    """Return `ax`, or the Axes of a new figure of `figsize` inches."""
    if ax is not None:
        return ax
    pyplot = optional("matplotlib.pyplot", "Plotting", "plot")
    return pyplot.subplots(figsize=figsize, layout="constrained")[1]


def get_panels(figure: "FigureBase | None", count: int, height: float = 1.7) -> NDArray[Any]:
    """Return at least one Axes, three to a row of `height` inches, on `figure` or a new one."""
    count = max(count, 1)
    n_columns, n_rows = min(count, 3), -(-count // 3)
    if figure is None:
        blank = get_axes(None, (min(4.0 + 3 * n_columns, 11), 1.5 + height * n_rows))
        figure = blank.figure
        blank.remove()
    axes = [figure.add_subplot(n_rows, n_columns, panel + 1) for panel in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return np.array(axes)
