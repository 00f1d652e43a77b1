"""Draw how modules go together: their tree, and the correlations of their eigengenes."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage

from gpucore.analysis.naming import named_clustering
from gpucore.analysis.profiles import cluster_profiles
from gpucore.data.inputs.annotations import variable_symbols
from gpucore.exceptions import ParameterError
from gpucore.plot import style
from gpucore.plot.axes import get_axes
from gpucore.plot.canvas import draw
from gpucore.plot.chart import CORRELATION, GREY, Axis, Chart, Grid, Key, Lines
from gpucore.runtime.dtypes import Floats
from gpucore.values.clustering import Clustering

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_FAMILIES = len(style.MANY_COLOURS)
_MAX_NAMED = 60  # leaves; with more, their names would overlap


def module_tree(model: Any, ax: "Axes | None" = None, *, gene_names: Any = None) -> "Axes":
    """Draw the tree of a `CoreModules`'s modules, with the 30 largest families in colour.

    Two branches meet at 1 - r, where r is the mean correlation between their modules. `gene_names`
    maps variables to the symbols that name the representatives.

    Examples
    --------
    >>> import gpucore
    >>> model = gpucore.CoreModules().fit(gpucore.datasets.make_modules(100, 800).X)
    >>> module_tree(model).get_ylabel()
    '1 − correlation'
    """
    modules = Clustering.of(model)
    if modules.module_tree is None:
        raise ParameterError(f"This needs a CoreModules, whose modules have a tree: {modules}.")
    if not modules.n_clusters:
        return style.say_no_cluster(get_axes(ax))
    families, symbols = modules.families(), variable_symbols(gene_names, modules.index)
    largest = style.chosen(families, None, MAX_FAMILIES)
    titles = style.cluster_titles(families, largest, symbols)
    return draw(tree_chart(modules, dict(zip(largest, titles, strict=True)), symbols), ax)


def tree_chart(modules: Clustering, families: dict[int, str], symbols: pd.Index | None) -> Chart:
    """Chart the tree. `families` has the title of each family that gets a colour, in order."""
    merges, count = modules.module_tree, modules.n_clusters
    assert merges is not None
    names, colours = list(families.values()), list(style.MANY_COLOURS[: len(families)])
    codes = pd.Index(list(families)).get_indexer(modules.cluster_columns["family"])
    if (codes < 0).any():
        codes[codes < 0] = len(names)
        names, colours = [*names, "others"], [*colours, style.UNCLUSTERED]
    key = Key.of_categories("family", names, colours)

    # Nodes are numbered as in SciPy: first the leaves, and then the merges.
    leaves = leaves_list(merges) if count > 1 else np.arange(count)
    children = merges[:, :2].astype(int)
    x, inks = np.argsort(leaves).tolist(), key.colours_of(codes).tolist()
    for a, b in children:
        x.append((x[a] + x[b]) / 2)
        inks.append(inks[a] if inks[a] == inks[b] else GREY)
    y = np.append(np.zeros(count), merges[:, 2])
    corners_y = np.column_stack([y[children[:, 0]], y[count:], y[count:], y[children[:, 1]]])
    branches = Lines(np.take(x, children).repeat(2, axis=1), corners_y, inks[count:])

    height = max(y.max(), 0.5)
    strip = Grid(codes[None, leaves], key, -0.01 * height, -0.08 * height)
    titles = style.cluster_titles(modules, leaves, symbols) if count <= _MAX_NAMED else []
    across = Axis(f"{count:,} modules", -0.5, count - 0.5, titles)
    up = Axis("1 − correlation", strip.bottom, 1.04 * height)
    return Chart("", across, up, [branches, strip], [key], (np.clip(24 * count, 240, 760), 250))


def eigengene_correlations(
    model: Any,
    X: Any,
    ax: "Axes | None" = None,
    *,
    clusters: Iterable[Any] | None = None,
    gene_names: Any = None,
) -> "Axes":
    """Draw the correlations between the eigengenes of `clusters`, by default the first 30.

    Like eigengenes are neighbours. Pass `model.families()` to draw those of the families.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, _ = make_simulation((20, 20))
    >>> eigengene_correlations(labels, X).images[0].get_array().shape
    (2, 2)
    """
    clustering = named_clustering(model, X)
    data, chosen = clustering.align(X), style.chosen(clustering, clusters, MAX_FAMILIES)
    if not chosen:
        return style.say_no_cluster(get_axes(ax))
    titles = style.cluster_titles(clustering, chosen, variable_symbols(gene_names, data.variables))
    return draw(correlation_chart(cluster_profiles(clustering, data)[:, chosen], titles), ax)


def correlation_chart(profiles: Floats, titles: Sequence[str]) -> Chart:
    """Chart the correlations between columns, in the order of their average-linkage tree."""
    r, order = pd.DataFrame(profiles).corr().to_numpy(), np.arange(len(titles))
    if len(titles) > 1:
        distances = 1 - np.nan_to_num(r[np.triu_indices(len(r), 1)])
        order = leaves_list(linkage(distances.clip(0), "average"))
    r, names = r[np.ix_(order, order)], [titles[k] for k in order.tolist()]
    tips = [f"{names[a]} and {names[b]}: r = {value:.2f}" for (a, b), value in np.ndenumerate(r)]
    x, y, side = Axis.of_columns("", names), Axis.of_rows("", names), max(16 * len(names), 160)
    return Chart(
        "", x, y, [Grid(r, CORRELATION, y.stop, y.start, tips)], [CORRELATION], (side, side)
    )
