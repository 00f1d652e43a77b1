"""The number of clusters at every scale."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpucore.exceptions import ParameterError
from gpucore.plot.axes import get_axes
from gpucore.plot.names import counted
from gpucore.values.clustering import Clustering

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXIS_NAMES = {"afg": "resistance r", "rb": "resolution γ", None: "height"}
_MARGIN = 0.08


def scale_profile(model: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw the number of clusters against the scale, and mark the plateau of `labels_`.

    `model` is a fitted MultiscaleClustering or Multidendrogram. Widths are persistence, so AFG is
    drawn against r − r_min on a logarithmic axis. Endless plateaus are cut short.
    """
    clustering = Clustering.of(model)
    profile, settings = clustering.profile, clustering.settings
    if profile is None:
        raise ParameterError(
            f"Expected a MultiscaleClustering or Multidendrogram, got {clustering.method}."
        )
    edges = np.append(profile["start"], profile["stop"].iloc[-1])
    if edges[0] == edges[-1]:
        raise ParameterError(
            "The model solved one scale, so it has no profile: fit without scale=."
        )
    counts = profile["n_clusters"].to_numpy()
    chosen = np.searchsorted(edges[1:-1], settings["scale"], side="right")

    ax = get_axes(ax)
    from matplotlib.ticker import LogLocator, NullFormatter

    name = _AXIS_NAMES[settings.get("method")]
    bounds = settings.get("bounds")
    if bounds is not None and edges[-1] > bounds[0]:
        with np.errstate(divide="ignore"):
            edges = np.exp(_finite(np.log(np.maximum(edges - bounds[0], 0))))
        name = f"r − r_min (r_min = {bounds[0]:.4g})"
        ax.set_xscale("log")
        if edges[-1] < 1000 * edges[0]:
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        edges = _finite(edges)

    ax.stairs(counts, edges, baseline=None, color="C0", linewidth=1.5)
    count = counts[chosen]
    label = f"chosen: {counted(count, 'cluster')}"
    ax.hlines(count, *edges[chosen : chosen + 2], color="C1", linewidth=5, label=label, zorder=3)
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5) if counts.max() < 300 else (1, 3)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.set(xlabel=name, ylabel="clusters", xlim=edges[[0, -1]], ylim=(0.85, 1.3 * counts.max()))
    ax.grid(axis="y", alpha=0.25)
    ax.legend(loc="upper left" if counts[0] < counts[-1] else "upper right", frameon=False)
    return ax


def _finite(edges: np.ndarray) -> np.ndarray:
    """Bring infinite edges to a little outside the others."""
    finite = edges[np.isfinite(edges)]
    low, high = (finite[0], finite[-1]) if len(finite) else (0.0, 0.0)
    margin = _MARGIN * (high - low) or 1.0
    edges = np.clip(edges, low - margin, high + margin)
    if edges[0] == edges[1]:  # the second plateau starts at r_min, so it is endless too
        edges[0] -= margin
    return edges
