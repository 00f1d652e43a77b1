"""Draw a chart with matplotlib."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpucore.plot.axes import PLAIN_TEXT, get_axes
from gpucore.plot.chart import BAR_HEIGHT, GREY, Bars, Chart, Dots, Grid, Key, Lines, dot_size
from gpucore.plot.style import NAME_SIZE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS_PER_INCH = 80
_SMALL: dict[str, Any] = {"size": NAME_SIZE, **PLAIN_TEXT}
_LEGEND_ROWS = 16


def draw(chart: Chart, ax: "Axes | None") -> "Axes":
    """Draw on `ax`, or on a new figure with room for the names and keys around the chart."""
    width, height = np.divide(chart.size, _PIXELS_PER_INCH)
    ax = get_axes(ax, (width + 2.2 + 1.3 * len(chart.keys), height + 2))
    for mark in chart.marks:
        _draw_mark(mark, ax)
    for key in chart.keys:
        _draw_key(key, ax)
    x, y = chart.x, chart.y
    if x.names is not None:
        ax.set_xticks(range(len(x.names)), x.names, rotation=90, **_SMALL)
        ax.tick_params(axis="x", length=0)
    if y.names is not None:
        ax.set_yticks(range(len(y.names)), y.names, **_SMALL)
        ax.tick_params(axis="y", length=0)
    ax.set(xlim=(x.start, x.stop), ylim=(y.start, y.stop))
    ax.set_title(chart.title, loc="left", size=9, **PLAIN_TEXT)
    ax.set_xlabel(x.title, size=9, **PLAIN_TEXT)
    ax.set_ylabel(y.title, size=9, **PLAIN_TEXT)
    ax.tick_params(labelsize=NAME_SIZE)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines["bottom"].set_visible(x.names is None)
    ax.spines["left"].set_visible(y.names is None)
    return ax


def _draw_mark(mark: Any, ax: "Axes") -> None:
    from matplotlib.collections import LineCollection

    if isinstance(mark, Dots):
        area = (0.75 * dot_size(len(mark.x))) ** 2  # a pixel is 0.75 points
        ax.scatter(mark.x, mark.y, area, c=mark.colours, alpha=0.75, linewidths=0, zorder=2)
    elif isinstance(mark, Lines):
        corners = list(np.stack([mark.x, mark.y], axis=-1))
        ax.add_collection(LineCollection(corners, colors=mark.colours, linewidths=1, zorder=2))
    elif isinstance(mark, Bars):
        ax.barh(mark.y, mark.right - mark.left, BAR_HEIGHT, mark.left, color=mark.colours, zorder=2)
    elif isinstance(mark, Grid):
        extent = -0.5, mark.values.shape[1] - 0.5, mark.bottom, mark.top
        look = {"aspect": "auto", "interpolation": "none", **colour_scale(mark.key)}
        ax.imshow(mark.values, extent=extent, **look)
    else:
        colours = np.broadcast_to(mark.colours, len(mark.texts))
        for x, y, text, colour in zip(mark.x, mark.y, mark.texts, colours, strict=True):
            look = {"ha": "center", "va": "center", "size": 7, "color": colour}
            ax.text(x, y, text, in_layout=False, **look, **PLAIN_TEXT)


def _draw_key(key: Key, ax: "Axes") -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.patches import Patch

    if not key.names:
        scale = ScalarMappable(**colour_scale(key))
        bar = ax.figure.colorbar(scale, ax=ax, shrink=0.6, aspect=14, pad=0.02)
        bar.set_label(key.title, **_SMALL)
        bar.ax.tick_params(labelsize=NAME_SIZE)
        return
    legend = ax.legend(
        [Patch(color=colour) for colour in key.colours],
        [f" {name}" for name in key.names],  # matplotlib hides a name that starts with "_"
        title=key.title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=-(-len(key.names) // _LEGEND_ROWS),
        frameon=False,
        alignment="left",
        handlelength=1,
    )
    for text in (legend.get_title(), *legend.get_texts()):
        text.set(**_SMALL)


def colour_scale(key: Key) -> dict[str, Any]:
    """Return the arguments with which matplotlib colours values as the key does."""
    from matplotlib.colors import ListedColormap, Normalize

    colours = ListedColormap(list(key.colours)).with_extremes(bad=GREY)
    return {"cmap": colours, "norm": Normalize(key.low, key.high)}
