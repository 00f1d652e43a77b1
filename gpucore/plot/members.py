"""Draw the values of the clusters' members: as a heatmap, or as profiles."""

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.analysis.naming import named_clustering
from gpucore.analysis.samples import spread
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.annotations import variable_symbols
from gpucore.plot import style
from gpucore.plot.axes import PLAIN_TEXT, get_axes, get_panels
from gpucore.plot.canvas import colour_scale
from gpucore.plot.samples import (
    Z_SCORE,
    level_runs,
    pooled,
    sample_trait,
    share,
    trait_values,
    z_scores,
)
from gpucore.runtime.dtypes import Floats
from gpucore.values.clustering import Clustering

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase


MAX_SAMPLES, MAX_ROWS, MAX_LINES, MAX_POINTS = 1500, 1500, 40, 80  # more would not show
HEATMAP_CLUSTERS = 80  # drawn by default
_MAX_POOLED = 20_000  # samples behind the points of a profile
_SMOOTH = 0.5  # the correlation between neighbouring samples above which their order is kept


def heatmap(
    model: Any,
    X: Any,
    ax: "Axes | None" = None,
    *,
    clusters: Iterable[Any] | None = None,
    order_by: Any = None,
    gene_names: Any = None,
) -> "Axes":
    """Draw the members of `clusters`, by default the first 80, as rows of z-scores.

    A cluster starts with its representative, and members that run against it are flipped. Gaps
    are grey. Past 1,500 rows or samples an even selection is drawn, and the axis says so.

    `order_by` has a value for each sample, by which they are sorted and labelled. `gene_names`
    maps variables to the symbols that name the representatives.
    """
    clustering = named_clustering(model, X)
    table, chosen = clustering.align(X), style.chosen(clustering, clusters, HEATMAP_CLUSTERS)
    trait = sample_trait(order_by, table, "order_by")
    symbols = variable_symbols(gene_names, table.variables)
    ax = get_axes(ax, (10.0, 7.5))
    if not chosen:
        return style.say_no_cluster(ax)
    from matplotlib.collections import LineCollection

    members = _members(clustering).loc[chosen]
    rows = members.iloc[spread(len(members), MAX_ROWS)]
    samples = _samples(table, trait, MAX_SAMPLES)
    scores = _scores(table, samples, rows).T
    drawn = ax.imshow(scores, aspect="auto", interpolation="nearest", **colour_scale(Z_SCORE))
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
    middles = (edges[:-1] + edges[1:]) / 2
    named = _apart(middles, len(rows) / max(room, 1))
    titles = style.cluster_titles(clustering, numbers[named], symbols)
    ax.set_yticks(middles[named], titles, size=style.NAME_SIZE, **PLAIN_TEXT)
    ax.tick_params(axis="y", length=0, pad=10)
    in_clusters = share(len(starts), clustering.n_clusters)
    ax.set_ylabel(f"{share(len(rows), len(members))} variables in {in_clusters} clusters")
    ax.set_xlabel(_sample_label(table, samples, trait), **PLAIN_TEXT)
    ax.spines[:].set_visible(False)
    _name_samples(ax, table, samples, trait, int(72 * ax.bbox.width / ax.figure.dpi / 14))
    return ax


def profiles(
    model: Any,
    X: Any,
    *,
    clusters: Iterable[Any] | None = None,
    order_by: Any = None,
    gene_names: Any = None,
    figure: "FigureBase | None" = None,
) -> NDArray[Any]:
    """Draw a panel for each of `clusters`, by default the first 12, and return their Axes.

    Members are z-scores over the samples, flipped if they run against the representative, which
    is black. Gaps break the lines. Past 40 members an even selection is drawn.

    Past 80 samples, each point is the mean of a run of neighbours. Unless `order_by` is given or
    neighbours are alike, as in a time course, each panel then sorts them by its members' mean.
    `order_by` and `gene_names` are as in `heatmap`.
    """
    clustering = named_clustering(model, X)
    table, chosen = clustering.align(X), style.chosen(clustering, clusters, style.PANELS)
    trait = sample_trait(order_by, table, "order_by")
    titles = style.cluster_titles(clustering, chosen, variable_symbols(gene_names, table.variables))
    axes = get_panels(figure, len(chosen))
    if not chosen:
        return np.array([style.say_no_cluster(axes[0])])
    members, samples = _members(clustering), _samples(table, trait, _MAX_POOLED)
    groups = [members.loc[[cluster]] for cluster in chosen]
    scores = [_scores(table, samples, g.iloc[spread(len(g), MAX_LINES)]) for g in groups]
    means = pd.DataFrame([np.nan_to_num(block).mean(axis=1) for block in scores]).T
    is_sorted = trait is None and len(samples) > MAX_POINTS and not _is_smooth(means.to_numpy())
    places = pooled(np.arange(len(samples), dtype=float), MAX_POINTS)
    for panel, (ax, group, block) in enumerate(zip(axes, groups, scores, strict=True)):
        block = block[np.argsort(means[panel].to_numpy())] if is_sorted else block
        look = {"color": style.colour(chosen[panel]), "lw": 0.6}
        alpha = float(np.clip(2 / np.sqrt(block.shape[1]), 0.25, 0.8))
        ax.plot(places, pooled(block, MAX_POINTS), alpha=alpha, **look)
        if group["is_representative"].any():
            ax.lines[0].set(color="black", lw=1.1, alpha=1, zorder=3)
        ax.set_title(f"{titles[panel]} ({len(group):,} members)", loc="left", size=9, **PLAIN_TEXT)
        ax.margins(x=0.01)
        ax.locator_params(nbins=4)
        ax.tick_params(labelsize=style.NAME_SIZE)
        is_last_row = panel // 3 == (len(axes) - 1) // 3
        if not is_sorted:
            _name_samples(ax, table, samples, trait, 16 if trait is not None else 8, is_last_row)
    label = _sample_label(table, samples, trait)
    if is_sorted:
        label += ", sorted by each panel's mean"
    if len(samples) > MAX_POINTS:
        label += f", averaged to {MAX_POINTS} points"
    axes[0].figure.supxlabel(label, size=10, **PLAIN_TEXT)
    axes[0].figure.supylabel("z-score", size=10)
    return axes


def _members(clustering: Clustering) -> pd.DataFrame:
    """Index the members by cluster, from the representative to the least similar."""
    table = clustering.variables().assign(cluster=clustering.labels).rename_axis("column")
    closeness = table.get("similarity", abs(table.get("membership", 0)))
    table = pd.DataFrame({"is_representative": False, "sign": 1} | dict(table.items()))
    table = table.assign(closeness=closeness).reset_index().query("cluster >= 0")
    keys = ["cluster", "is_representative", "closeness"]
    return table.sort_values(keys, ascending=[True, False, False]).set_index("cluster")


def _samples(table: Dataset, trait: pd.Series | None, limit: int) -> NDArray[np.intp]:
    shown = spread(table.values.shape[0], limit)
    return shown if trait is None else np.argsort(trait_values(trait), kind="stable")[shown]


def _scores(table: Dataset, samples: NDArray[np.intp], members: pd.DataFrame) -> Floats:
    """Return samples by members, standardised over these samples and turned by their signs."""
    block = table.block(members["column"].to_numpy())[samples]
    return z_scores(block) * members["sign"].to_numpy()


def _is_smooth(means: Floats) -> bool:
    return bool((means[1:] * means[:-1]).sum() > _SMOOTH * (means**2).sum())


def _apart(places: Any, gap: float) -> list[int]:
    """Choose the rising places that get a label, each at least `gap` past the one before."""
    kept = [0]
    for index, place in enumerate(places):
        if place - places[kept[-1]] >= gap:
            kept.append(index)
    return kept


def _sample_label(table: Dataset, samples: Any, trait: pd.Series | None) -> str:
    count = f"{share(len(samples), table.values.shape[0])} samples"
    return count if trait is None else f"{count}, by {style.short(trait.name)}"


def _name_samples(
    ax: "Axes", table: Dataset, samples: Any, trait: Any, room: int, has_labels: bool = True
) -> None:
    """Mark the groups, or else give evenly spaced samples their trait, name or position."""
    ticks: Any = np.arange(0, len(samples), -(-len(samples) // max(room, 1)))
    if trait is None:
        names = samples[ticks] if table.samples is None else table.samples[samples[ticks]]
        names = pd.Index(names).to_flat_index().astype(str)
    elif trait.dtype.kind == "f":
        names = [f"{value:.4g}" for value in trait.iloc[samples[ticks]]]
    else:
        _, names, starts, stops = map(np.array, zip(*level_runs(trait.iloc[samples]), strict=True))
        if len(names) <= 2 * room:
            across = ax.get_xaxis_transform()
            ax.vlines(starts[1:] - 0.5, 0, 1, colors="0.3", lw=0.5, transform=across)
        kept = _apart(ticks := (starts + stops - 1) / 2, len(samples) / max(room, 1))
        ticks, names = ticks[kept], names[kept]
    texts = list(map(style.short, names)) if has_labels else []
    rotation = 90 if sum(len(text) + 1 for text in texts) > 3 * room else 0
    ticks = ticks[: len(texts)]
    ax.set_xticks(ticks, texts, rotation=rotation, size=style.NAME_SIZE - 1, **PLAIN_TEXT)
