"""Draw a multidendrogram."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpucore.exceptions import ParameterError
from gpucore.plot.axes import PLAIN_TEXT, get_axes
from gpucore.plot.style import PALETTE, short
from gpucore.values.clustering import Clustering

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_NEUTRAL = "0.35"
_SMALLEST_FONT = 5.0


def multidendrogram(model: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw a fitted tree, with the clusters of `labels_` in colour and their cut as a dashed line.

    A node whose children are not all equally far apart carries a band, from its height up to
    their largest distance. Leaves are named where the Axes is wide enough to read the names.
    """
    clustering = Clustering.of(model)
    if (tree := clustering.hierarchy) is None or (profile := clustering.profile) is None:
        raise ParameterError(f"Expected a Multidendrogram, got {clustering.method}.")
    children, heights, ranges = tree["children"], tree["heights"], tree["ranges"]
    leaves, scale = tree["leaves"], clustering.settings["scale"]
    ax = get_axes(ax)
    from matplotlib.collections import LineCollection, PolyCollection

    n_items = len(leaves)
    x = np.append(np.argsort(leaves), np.empty(len(heights)))
    y = np.append(np.zeros(n_items), heights)
    colours = _leaf_colours(clustering.labels, leaves)
    lines, line_colours, bands, band_colours = [], [], [], []
    for below, height, span in zip(children, heights, ranges, strict=True):
        left, right = x[below[0]], x[below[-1]]
        x[len(colours)] = (left + right) / 2
        colour = colours[below[0]] if height <= scale else _NEUTRAL
        colours.append(colour)
        lines += [[(x[child], y[child]), (x[child], height)] for child in below]
        lines.append([(left, height), (right, height)])
        line_colours += [*(colours[child] for child in below), colour]
        if span > 0:
            top = height + span
            bands.append([(left, height), (right, height), (right, top), (left, top)])
            band_colours.append(colour)

    width = float(np.clip(15 / np.sqrt(n_items), 0.4, 1.5))
    ax.add_collection(PolyCollection(bands, facecolors=band_colours, alpha=0.2, linewidths=0))
    ax.add_collection(
        LineCollection(lines, colors=line_colours, linewidths=width, capstyle="projecting")
    )
    plateau = profile[profile["start"] <= scale].iloc[-1]
    if clustering.n_clusters > 1:
        ax.axhline((plateau["start"] + plateau["stop"]) / 2, color="0.5", ls="--", linewidth=0.8)
    highest = (heights + ranges).max(initial=0) or 1
    margin = max(0.5, n_items / 200)
    ax.set(xlim=(-margin, n_items - 1 + margin), ylim=(0, 1.04 * highest), ylabel="Distance")
    ax.spines[["top", "right"]].set_visible(False)
    _name_leaves(clustering.index[leaves], ax)
    return ax


def _leaf_colours(labels: Any, leaves: Any) -> list[str]:
    """Cycle through the palette from left to right, so that neighbouring clusters differ."""
    labels = labels[leaves]
    shared = np.bincount(labels)[labels] > 1
    turn = np.cumsum(shared & (np.diff(labels, prepend=-1) != 0)) - 1
    colours = np.where(shared, np.take(PALETTE, turn, mode="wrap"), _NEUTRAL)
    return colours[np.argsort(leaves)].tolist()


def _name_leaves(leaves: Any, ax: "Axes") -> None:
    n_items = len(leaves)
    points_per_leaf = 72 * ax.bbox.width / ax.figure.dpi / n_items
    if points_per_leaf < _SMALLEST_FONT:
        ax.set(xticks=[], xlabel=f"{n_items:,} items")
        return
    names = [short(leaf) for leaf in leaves]
    size = min(9, points_per_leaf)
    upright = 0.7 * size * max(map(len, names)) < points_per_leaf
    ax.set_xticks(range(n_items), names, rotation=0 if upright else 90, size=size, **PLAIN_TEXT)
    ax.tick_params(axis="x", length=0)
