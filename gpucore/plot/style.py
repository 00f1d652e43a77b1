"""How clusters look in every plot: their colours, their lines and their names."""

from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.exceptions import ParameterError
from gpucore.plot.axes import PLAIN_TEXT
from gpucore.plot.names import printable
from gpucore.runtime.dtypes import Floats
from gpucore.values.clustering import Clustering

if TYPE_CHECKING:
    from matplotlib.axes import Axes

UNCLUSTERED = "#c4c8cc"
PALETTE = (
    "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#b5b61c",
    "#17becf", "#393b79", "#e7a800", "#0b6e4f", "#a3195b", "#5fa8f5", "#f0705a", "#74c043",
)  # fmt: skip
# For a key, in which no colour may repeat. The added ones are too pale for thin lines.
MANY_COLOURS: tuple[str, ...] = (
    *PALETTE, "#aec7e8", "#ffbb78", "#98df8a", "#ff9896", "#c5b0d5", "#c49c94", "#f7b6d2",
    "#dbdb8d", "#9edae5", "#637939", "#843c39", "#7b4173", "#ffe119", "#000000",
)  # fmt: skip
NAME_SIZE = 8.0
PANELS = 12  # clusters that get a panel by default
_NAMED_AREA = 40.0  # of a named representative's ring, in square points
# Where a name may go, from its marker: a step in points, and the share of the name left of it.
_PLACES = ((6, 9, 0), (-6, 9, 1), (6, -9, 0), (-6, -9, 1), (0, 20, 0.5), (0, -20, 0.5))


def colour_codes(labels: NDArray[Any]) -> NDArray[Any]:
    """Return each label's position in the palette, or -1 for no cluster."""
    return np.where(labels < 0, -1, labels % len(PALETTE))


def colour(code: int) -> str:
    """Return the colour of a cluster, or of a position in the palette."""
    return UNCLUSTERED if code < 0 else PALETTE[code % len(PALETTE)]


def short(name: object, longest: int = 24) -> str:
    """Fit a name on one short line."""
    text = printable(name)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def chosen(clustering: Clustering, clusters: Any, limit: int) -> list[int]:
    """Return the positions of the clusters that are asked for, or else of the first `limit`."""
    if clusters is None:
        return list(range(min(clustering.n_clusters, limit)))
    wanted = list(dict.fromkeys(clusters if pd.api.types.is_list_like(clusters) else [clusters]))
    found = clustering.clusters.get_indexer(wanted)
    if (found < 0).any():
        absent = wanted[found.argmin()]
        raise ParameterError(
            f"There is no cluster {absent!r}: the model has {clustering.n_clusters}."
        )
    return found.tolist()


def shown_names(variables: pd.Index, nodes: Any, symbols: pd.Index | None) -> list[Any]:
    """Give these variables' symbols, and the names of those that have none."""
    names = variables[nodes].tolist()
    if symbols is None:
        return names
    return [a if isinstance(a, str) else b for a, b in zip(symbols[nodes], names, strict=True)]


def cluster_titles(
    clustering: Clustering, clusters: Any, symbols: pd.Index | None = None
) -> list[str]:
    """Give the number or name of the clusters at these positions, and any representative."""
    titles = [short(name) for name in clustering.clusters[clusters]]
    if clustering.representatives is None:
        return titles
    names = shown_names(clustering.index, clustering.representatives[clusters], symbols)
    return [f"{title}: {short(name)}" for title, name in zip(titles, names, strict=True)]


def say_no_cluster(ax: "Axes") -> "Axes":
    """Fill an Axes that has nothing to show."""
    ax.text(0.5, 0.5, "No clusters", ha="center", va="center", color="0.4", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def draw_nodes(ax: "Axes", points: Floats, codes: NDArray[Any], size: float) -> None:
    """Draw a dot of `size` points for each node, with the clustered ones on top."""
    for code in np.unique(codes):
        scale = 0.6 if code < 0 else 1.0
        style: dict[str, Any] = {
            "marker": "o",
            "ms": size * scale,
            "mew": 0,
            "ls": "",
            "zorder": 2 + scale,
        }
        ax.plot(*points[codes == code].T, color=colour(code), rasterized=True, **style)


def draw_edges(
    ax: "Axes",
    points: Floats,
    u: Any,
    v: Any,
    labels: Any,
    codes: Any,
    width: float,
    geometries: list[Any] | None = None,
) -> None:
    """Draw the edges inside a cluster in its colour, and the others in grey.

    An edge is straight unless its entry in `geometries` is a line with `coords`.
    """
    edge_codes = np.where(labels[u] == labels[v], codes[u], -1)
    for code in np.unique(edge_codes):
        # One broken line for each colour draws far faster than a collection of segments.
        chosen = edge_codes == code
        path = np.full((chosen.sum(), 3, 2), np.nan)
        path[:, 0], path[:, 1] = points[u[chosen]], points[v[chosen]]
        lines = [path.reshape(-1, 2)]
        if geometries is not None:
            lines = list(map(_course, compress(geometries, chosen), path))
        style = {"lw": width * (0.7 if code < 0 else 1.0), "zorder": 1 + (code >= 0)}
        ax.plot(*np.vstack(lines).T, color=colour(code), rasterized=True, **style)


def _course(geometry: Any, straight: Floats) -> Floats:
    """Return the points of an edge, and then the gap that parts it from the next."""
    if not hasattr(geometry, "coords"):
        return straight
    return np.vstack([np.asarray(geometry.coords)[:, :2], [np.nan, np.nan]])


def mark_representatives(
    ax: "Axes", points: Floats, codes: NDArray[Any], names: list[Any], max_names: int
) -> None:
    """Ring the representatives, and name the first `max_names` whose names fit without overlap.

    Call it last, since it measures the finished Axes.
    """
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path
    from matplotlib.transforms import Bbox

    sizes = np.full(len(points), np.clip(150 / np.sqrt(len(points)), 2, _NAMED_AREA))
    colours = [colour(code) for code in codes]
    rings = ax.scatter(points[:, 0], points[:, 1], s=sizes, c=colours, edgecolors="black", zorder=4)
    ax.autoscale_view()
    ax.apply_aspect()
    to_points = 72 / ax.figure.dpi
    spots = ax.transData.transform(points) * to_points
    frame = np.multiply(ax.bbox.extents, to_points)
    font = FontProperties(size=NAME_SIZE)
    taken: list[Bbox] = []
    for index, name in enumerate(map(short, names[: 5 * max_names])):
        x, y = spots[index]
        width = text_to_path.get_text_width_height_descent(name, font, ismath=False)[0]
        for dx, dy, share in _PLACES:
            box = Bbox.from_bounds(x + dx - share * width - 2, y + dy - 6, width + 4, 12)
            is_inside = (box.min >= frame[:2]).all() and (box.max <= frame[2:]).all()
            if is_inside and not box.count_overlaps(taken):
                taken.append(box)
                sizes[index] = _NAMED_AREA
                _annotate(ax, name, points[index], (dx + (0.5 - share) * width, dy))
                break
        if len(taken) == max_names:
            break
    rings.set(sizes=sizes, linewidths=np.sqrt(sizes) / 6)


def _annotate(ax: "Axes", name: str, point: Floats, offset: tuple[float, float]) -> None:
    """Write a name at an offset from its point, with a white halo and a line to the point."""
    from matplotlib.patheffects import withStroke

    line = {"arrowstyle": "-", "lw": 0.5, "shrinkA": 0, "shrinkB": 2}
    text = ax.annotate(name, tuple(point), offset, textcoords="offset points", arrowprops=line)
    text.set(size=NAME_SIZE, ha="center", va="center", zorder=5, in_layout=False, **PLAIN_TEXT)
    text.set_path_effects([withStroke(linewidth=2.5, foreground="white")])
