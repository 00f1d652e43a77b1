"""Draw how clusters go with what is known of the samples."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.analysis.naming import named_clustering
from gpucore.analysis.profiles import cluster_profiles
from gpucore.analysis.significance import SIGNIFICANT, strongest_first
from gpucore.data.inputs.annotations import variable_symbols
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.parameters import check_integer
from gpucore.exceptions import ParameterError
from gpucore.plot import style
from gpucore.plot.axes import PLAIN_TEXT, get_axes, get_panels
from gpucore.plot.samples import sample_trait, share
from gpucore.runtime.messages import Parameter
from gpucore.values.clustering import Clustering

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

MAX_TRAITS = 60  # columns of a module-trait heatmap


def trait_heatmap(
    model: Any,
    tests: pd.DataFrame,
    ax: "Axes | None" = None,
    *,
    max_clusters: int = 40,
    gene_names: Any = None,
) -> "Axes":
    """Draw the table of `trait_associations` as a grid of correlations.

    The rows are the `max_clusters` clusters with the strongest associations, strongest first, and
    the columns are at most 60 traits. A cell has its figure if its adjusted p-value is below 0.05.
    `gene_names` maps variables to the symbols that name the representatives.

    Examples
    --------
    >>> from gpucore import trait_associations
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, hubs = make_simulation((20, 20))
    >>> tests = trait_associations(labels, X, {"weight": X[:, hubs[1]]})
    >>> trait_heatmap(labels, tests).get_ylabel()
    '2 clusters'
    """
    max_clusters = check_integer("max_clusters", max_clusters, 1)
    clustering, tests = Clustering.of(model), to_host(tests)
    rows, columns = strongest_first(tests, "cluster")[:max_clusters], shown_traits(tests)
    ax = get_axes(ax, (4 + 0.38 * len(columns), 2.6 + 0.22 * len(rows)))
    if not len(rows) or not len(columns):
        return style.say_no_cluster(ax)
    from matplotlib import colormaps

    r, p_values = (
        tests.pivot(index="cluster", columns="trait", values=name).loc[rows, columns].to_numpy()
        for name in ("correlation", "p_adjusted")
    )
    colours = colormaps["RdBu_r"].with_extremes(bad="0.6")
    drawn = ax.imshow(r, cmap=colours, vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(drawn, ax=ax, shrink=0.5, aspect=14, pad=0.02, label="correlation")
    for (row, column), value in zip(
        np.argwhere(p_values < SIGNIFICANT), r[p_values < SIGNIFICANT], strict=True
    ):
        ink = "white" if abs(value) > 0.6 else "black"
        text = ax.text(column, row, f"{value:.2f}", ha="center", va="center", size=7, color=ink)
        text.set_in_layout(False)
    symbols = variable_symbols(gene_names, clustering.index)
    titles = style.cluster_titles(clustering, style.chosen(clustering, rows, 0), symbols)
    ax.set_yticks(range(len(rows)), titles, size=style.NAME_SIZE, **PLAIN_TEXT)
    slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    names = [style.short(name, 44) for name in columns]
    ax.set_xticks(range(len(columns)), names, size=style.NAME_SIZE, **slant, **PLAIN_TEXT)
    ax.set_ylabel(f"{share(len(rows), clustering.n_clusters)} clusters")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def shown_traits(tests: pd.DataFrame) -> pd.Index:
    """Return the traits with the strongest tests, in the table's order."""
    tested = tests.dropna(subset="p_value")
    traits = pd.Index(tests["trait"].unique())
    return traits[traits.isin(strongest_first(tested, "trait")[:MAX_TRAITS])]


def eigengenes(
    model: Any,
    X: Any,
    by: Any,
    *,
    clusters: Iterable[Any] | None = None,
    gene_names: Any = None,
    figure: "FigureBase | None" = None,
) -> NDArray[Any]:
    """Draw the eigengene of each of `clusters`, by default the first 12, against one trait.

    `by` has a value for each sample. Categories get boxes, and numbers get a scatter plot. The
    panels' Axes are returned.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, _ = make_simulation((20, 20))
    >>> len(eigengenes(labels, X, ["F", "M"] * 50))
    2
    """
    clustering = named_clustering(model, X)
    data, chosen = clustering.align(X), style.chosen(clustering, clusters, style.PANELS)
    if (trait := sample_trait(by, data, "by")) is None:
        raise ParameterError(Parameter("by"), " needs a value for each sample.")
    levels = [] if trait.dtype.kind == "f" else trait.cat.categories
    axes = get_panels(figure, len(chosen), max(1.9, 0.6 + 0.17 * len(levels)))
    if not chosen:
        return np.array([style.say_no_cluster(axes[0])])
    profiles = cluster_profiles(clustering, data)
    titles = style.cluster_titles(clustering, chosen, variable_symbols(gene_names, data.variables))
    for ax, cluster, title in zip(axes, chosen, titles, strict=True):
        profile, colour = profiles[:, cluster], style.colour(cluster)
        ax.set_title(title, loc="left", size=9, **PLAIN_TEXT)
        ax.tick_params(labelsize=style.NAME_SIZE)
        if len(levels):
            _boxes(ax, profile, trait, colour)
        else:
            size = float(np.clip(50 / np.sqrt(len(profile)), 1, 4))
            ax.plot(trait.to_numpy(), profile, "o", ms=size, mew=0, color=colour, alpha=0.7)
    names = (style.short(trait.name), "eigengene")[:: -1 if len(levels) else 1]
    axes[0].figure.supxlabel(names[0], size=10, **PLAIN_TEXT)
    axes[0].figure.supylabel(names[1], size=10, **PLAIN_TEXT)
    return axes


def _boxes(ax: "Axes", profile: Any, trait: pd.Series, colour: str) -> None:
    codes, levels = trait.cat.codes.to_numpy(), trait.cat.categories
    groups = [profile[(codes == code) & ~np.isnan(profile)] for code in range(len(levels))]
    places = np.arange(len(levels))
    cuts = [np.quantile(g, (0, 0.25, 0.5, 0.75, 1)) if len(g) else [np.nan] * 5 for g in groups]
    low, first, middle, third, high = np.array(cuts).T
    ax.hlines(places, low, high, color="0.4", lw=0.7, zorder=1)
    ax.barh(places, third - first, 0.6, first, color=colour, zorder=2)
    ax.vlines(middle, places - 0.3, places + 0.3, color="black", lw=1.2, zorder=3)
    ax.set_yticks(places, list(map(style.short, levels)), **PLAIN_TEXT)
    ax.set_ylim(len(levels) - 0.4, -0.6)
    ax.tick_params(labelleft=ax.get_subplotspec().is_first_col())  # type: ignore[union-attr]
