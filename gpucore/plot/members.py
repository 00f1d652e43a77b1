"""Draw the values of the clusters' members: as a heatmap, or as profiles."""

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.plot import style
from gpucore.plot.axes import PLAIN_TEXT, get_axes
from gpucore.result import Aligned, Clustering
from gpucore.runtime.dtypes import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase


MAX_SAMPLES, MAX_ROWS, MAX_LINES = 1500, 1500, 40  # more would not show
HEATMAP_CLUSTERS, PROFILE_CLUSTERS = 80, 12  # drawn by default
_LIMIT = 2.5  # of the colour scale, in standard deviations


def heatmap(
    model: Any,
    X: Any,
    ax: "Axes | None" = None,
    *,
    clusters: Iterable[Any] | None = None,
) -> "Axes":
    """Draw the members of `clusters`, by default the first 80, as rows of z-scores.

    A cluster starts with its representative, and members that run against it are flipped. Gaps
    are grey. Past 1,500 rows or samples an even selection is drawn, and the axis says so.
    """
    clustering = Clustering.of(model)
    table, chosen = clustering.align(X), _chosen(clustering, clusters, HEATMAP_CLUSTERS)
    ax = get_axes(ax, (10.0, 7.5))
    if not chosen:
        return style.say_no_cluster(ax)
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection

    members = _members(clustering).loc[chosen]
    rows = members.iloc[_spread(len(members), MAX_ROWS)]
    samples = _spread(table.values.shape[0], MAX_SAMPLES)
    colours = colormaps["RdBu_r"].with_extremes(bad="0.6")
    scale: dict[str, Any] = {"cmap": colours, "vmin": -_LIMIT, "vmax": _LIMIT}
    drawn = ax.imshow(
        _scores(table, samples, rows).T, aspect="auto", interpolation="nearest", **scale
    )
    bar = ax.figure.colorbar(drawn, ax=ax, shrink=0.4, aspect=14, pad=0.02, extend="both")
    bar.set_label("z-score")

    starts = np.flatnonzero(np.diff(rows.index, prepend=-1))
    numbers, edges = rows.index[starts], np.append(starts, len(rows)) - 0.5
    sides = [[(-0.008, a), (-0.008, b)] for a, b in pairwise(edges)]
    strip = LineCollection(sides, colors=[style.colour(number) for number in numbers], lw=6)
    strip.set(transform=ax.get_yaxis_transform(), clip_on=False, capstyle="butt")
    ax.add_collection(strip, autolim=False)
    room = int(72 * ax.bbox.height / ax.figure.dpi / (1.3 * style.NAME_SIZE))
    if len(starts) <= 2 * room:
        ax.hlines(edges[1:-1], -0.5, len(samples) - 0.5, colors="0.15", lw=0.5)
    named = slice(None, None, -(-len(starts) // max(room, 1)))
    titles = style.cluster_titles(clustering, numbers[named])
    middles = (edges[:-1] + edges[1:])[named] / 2
    ax.set_yticks(middles, titles, size=style.NAME_SIZE, **PLAIN_TEXT)
    ax.tick_params(axis="y", length=0, pad=10)
    in_clusters = _share(len(starts), clustering.n_clusters)
    ax.set_ylabel(f"{_share(len(rows), len(members))} variables in {in_clusters} clusters")
    ax.set_xlabel(f"{_share(len(samples), table.values.shape[0])} samples")
    ax.spines[:].set_visible(False)
    _name_samples(ax, table, samples, int(72 * ax.bbox.width / ax.figure.dpi / 12))
    return ax


def profiles(
    model: Any,
    X: Any,
    *,
    clusters: Iterable[Any] | None = None,
    figure: "FigureBase | None" = None,
) -> NDArray[Any]:
    """Draw a panel for each of `clusters`, by default the first 12, and return their Axes.

    Members are z-scores over the samples, flipped if they run against the representative, which
    is black. Gaps break the lines. Past 40 members or 1,500 samples an even selection is drawn.
    """
    clustering = Clustering.of(model)
    table, chosen = clustering.align(X), _chosen(clustering, clusters, PROFILE_CLUSTERS)
    n_columns = min(max(len(chosen), 1), 3)
    n_rows = max(-(-len(chosen) // n_columns), 1)
    if figure is None:
        blank = get_axes(None, (min(4.0 + 3 * n_columns, 11), 1.5 + 1.7 * n_rows))
        figure = blank.figure
        blank.remove()
    if not chosen:
        return np.array([style.say_no_cluster(figure.add_subplot())])
    members, titles = _members(clustering), style.cluster_titles(clustering, chosen)
    samples = _spread(table.values.shape[0], MAX_SAMPLES)
    axes = []
    for panel, (cluster, title) in enumerate(zip(chosen, titles, strict=True)):
        ax = figure.add_subplot(n_rows, n_columns, panel + 1)
        group = members.loc[[cluster]]
        scores = _scores(table, samples, group.iloc[_spread(len(group), MAX_LINES)])
        alpha = float(np.clip(2 / np.sqrt(scores.shape[1]), 0.25, 0.8))
        ax.plot(scores, color=style.colour(cluster), lw=0.6, alpha=alpha)
        if group["is_representative"].any():
            ax.lines[0].set(color="black", lw=1.1 if len(samples) < 200 else 0.5, alpha=1, zorder=3)
        ax.set_title(f"{title} ({len(group):,} members)", loc="left", size=9, **PLAIN_TEXT)
        ax.margins(x=0.01)
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(axis="y", labelsize=style.NAME_SIZE)
        _name_samples(ax, table, samples, 8)
        ax.tick_params(labelbottom=panel // n_columns == n_rows - 1)
        axes.append(ax)
    figure.supxlabel(f"{_share(len(samples), table.values.shape[0])} samples", size=10)
    figure.supylabel("z-score", size=10)
    return np.array(axes)


def _chosen(clustering: Clustering, clusters: Any, limit: int) -> list[int]:
    """Return the positions of the clusters that are asked for by number or name."""
    if clusters is None:
        return list(range(min(clustering.n_clusters, limit)))
    wanted = list(dict.fromkeys(clusters if pd.api.types.is_list_like(clusters) else [clusters]))
    chosen = clustering.clusters.get_indexer(wanted)
    if (chosen < 0).any():
        raise ValueError(
            f"There is no cluster {wanted[chosen.argmin()]!r}: the model has "
            f"{clustering.n_clusters}."
        )
    return chosen.tolist()


def _members(clustering: Clustering) -> pd.DataFrame:
    """Index the members by cluster, from the representative to the least similar."""
    table = clustering.variables().assign(cluster=clustering.labels).rename_axis("column")
    closeness = table.get("similarity", abs(table.get("membership", 0)))
    table = pd.DataFrame({"is_representative": False, "sign": 1} | dict(table.items()))
    table = table.assign(closeness=closeness).reset_index().query("cluster >= 0")
    keys = ["cluster", "is_representative", "closeness"]
    return table.sort_values(keys, ascending=[True, False, False]).set_index("cluster")


def _spread(count: int, limit: int) -> NDArray[np.intp]:
    """Choose at most `limit` evenly spaced positions, the first among them."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.intp)


def _share(shown: int, total: int) -> str:
    return f"{total:,}" if shown == total else f"{shown:,} of {total:,}"


def _scores(table: Aligned, samples: NDArray[np.intp], members: pd.DataFrame) -> Floats:
    """Return samples by members, standardised over these samples and turned by their signs."""
    block = table.block(members["column"].to_numpy())[samples]
    values = np.ma.masked_invalid(block.astype(np.float64))
    values = values / np.abs(values).max(axis=0).filled(1).clip(np.finfo(float).tiny)  # no overflow
    spread = values.std(axis=0).filled(0)
    scores = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
    return scores.filled(np.nan) * members["sign"].to_numpy()


def _name_samples(ax: "Axes", table: Aligned, samples: NDArray[np.intp], room: int) -> None:
    ticks = np.arange(0, len(samples), -(-len(samples) // max(room, 1)))
    names = samples[ticks] if table.samples is None else table.samples[samples[ticks]]
    texts = [style.short(name) for name in pd.Index(names).to_flat_index().astype(str)]
    rotation = 90 if max(map(len, texts)) > (3 if room < 10 else 2) else 0
    ax.set_xticks(ticks, texts, rotation=rotation, size=style.NAME_SIZE - 1, **PLAIN_TEXT)
