"""What every plot shares: the Axes to draw on, and names that stay plain text."""

from typing import TYPE_CHECKING, Any

from gpucore.runtime.optional import optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Keyword arguments for any matplotlib text that holds users' names, such as "$5 to $10" or "a_b".
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def get_axes(ax: "Axes | None", figsize: tuple[float, float] = (8.0, 4.5)) -> "Axes":
    """Return `ax`, or the Axes of a new figure of `figsize` inches."""
    if ax is not None:
        return ax
    pyplot = optional("matplotlib.pyplot", "Plotting", "plot")
    return pyplot.subplots(figsize=figsize, layout="constrained")[1]
