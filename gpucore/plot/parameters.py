"""Draw how the result changes with τ and ξ."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.parameters import check_choice
from gpucore.plot.axes import get_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PARAMETERS = {"min_coherence": "ξ (min_coherence)", "min_cluster_size": "τ (min_cluster_size)"}
_VALUES = {
    "n_clusters": "Clusters",
    "n_clustered": "Clustered variables",
    "objective": "Sum of the coherences",
}
_LONGEST_LEGEND = 10


def sweep(result: Any, ax: "Axes | None" = None, *, value: str = "n_clusters") -> "Axes":
    """Draw the result of `gpucore.sweep`: "n_clusters", "n_clustered" or "objective".

    The parameter with more values runs along the axis, and each value of the other has a line.
    """
    check_choice("value", value, _VALUES)
    table = to_host(result.table)
    along, across = sorted(_PARAMETERS, key=lambda name: -table[name].nunique())
    ax = get_axes(ax)
    from matplotlib import colormaps
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import ListedColormap, Normalize
    from matplotlib.ticker import MaxNLocator

    lines = table.sort_values(along).groupby(across)
    palette = ListedColormap(colormaps["viridis"](np.linspace(0, 0.85, 256)))
    scale = ScalarMappable(Normalize(table[across].min(), table[across].max()), palette)
    has_legend = len(lines) <= _LONGEST_LEGEND
    for rank, (level, line) in enumerate(lines):
        colour = palette(rank / max(len(lines) - 1, 1)) if has_legend else scale.to_rgba(level)
        ax.plot(line[along], line[value], marker="o", ms=3.5, color=colour, label=f"{level:g}")
    if has_legend:
        ax.legend(title=_PARAMETERS[across], frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        ax.figure.colorbar(scale, ax=ax, label=_PARAMETERS[across])
    ax.set(xlabel=_PARAMETERS[along], ylabel=_VALUES[value])
    highest = max(table[value].max(), 1)
    ax.set_ylim(-0.03 * highest, 1.05 * highest)
    for axis, column in ((ax.xaxis, along), (ax.yaxis, value)):
        if column not in ("min_coherence", "objective"):
            axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.grid(color="0.92")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
