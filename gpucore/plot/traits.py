"""Draw how clusters go with what is known of the samples."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.analysis.multiple_testing import SIGNIFICANT, strongest_first
from gpucore.analysis.naming import named_clustering
from gpucore.analysis.profiles import cluster_profiles
from gpucore.analysis.samples import spread
from gpucore.data.inputs.annotations import variable_symbols
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.parameters import check_integer
from gpucore.exceptions import ParameterError
from gpucore.plot import style
from gpucore.plot.axes import get_axes, get_panels
from gpucore.plot.canvas import draw
from gpucore.plot.chart import (
    BAR_HEIGHT,
    CORRELATION,
    GREY,
    INK,
    Axis,
    Bars,
    Chart,
    Dots,
    Grid,
    Lines,
    Texts,
)
from gpucore.plot.samples import sample_trait, share, trait_values
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter
from gpucore.values.clustering import Clustering

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

MAX_TRAITS = 60  # columns of a module-trait heatmap
MAX_LEVELS, MAX_DOTS = 14, 1000  # boxes and dots in one chart
_FEW = 200  # up to this many samples, boxes show them all
_DARK = 0.6  # a cell with a stronger correlation needs white figures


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
    rows = strongest_first(tests, "cluster")[:max_clusters]
    if not len(shown_traits(tests)):
        return style.say_no_cluster(get_axes(ax))
    symbols = variable_symbols(gene_names, clustering.index)
    titles = style.cluster_titles(clustering, style.chosen(clustering, rows, 0), symbols)
    count = f"{share(len(rows), clustering.n_clusters)} clusters"
    return draw(trait_chart(tests, rows, Axis.of_rows(count, titles)), ax)


def shown_traits(tests: pd.DataFrame) -> pd.Index:
    """Return the traits with the strongest tests, in the table's order."""
    tested = tests.dropna(subset="p_value")
    traits = pd.Index(tests["trait"].unique())
    return traits[traits.isin(strongest_first(tested, "trait")[:MAX_TRAITS])]


def trait_chart(tests: pd.DataFrame, clusters: pd.Index, rows: Axis) -> Chart:
    """Chart the tests of these clusters, which `rows` names."""
    traits = shown_traits(tests)
    r, p_values = (
        tests.pivot(index="cluster", columns="trait", values=name).loc[clusters, traits].to_numpy()
        for name in ("correlation", "p_adjusted")
    )
    tips = [
        f"{traits[column]}: r = {value:.2f}, adjusted p = {p_values[row, column]:.2g}"
        for (row, column), value in np.ndenumerate(r)
    ]
    row, column = np.nonzero(p_values < SIGNIFICANT)
    figures = [f"{value:.2f}" for value in r[row, column]]
    inks = np.where(abs(r[row, column]) > _DARK, "#ffffff", INK)
    cells = Grid(r, CORRELATION, rows.stop, rows.start, tips)
    columns = Axis.of_columns("", [style.short(name, 36) for name in traits])
    cell_width = np.clip(480 / len(traits), 29, 110)  # a few traits get room for level headings
    size = cell_width * len(traits), 19 * len(clusters)
    return Chart("", columns, rows, [cells, Texts(column, row, figures, inks)], [CORRELATION], size)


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
    n_boxes = 0 if trait.dtype.kind == "f" else min(trait.nunique(), MAX_LEVELS)
    axes = get_panels(figure, len(chosen), max(2.1, 0.9 + 0.17 * n_boxes))
    if not chosen:
        return np.array([style.say_no_cluster(axes[0])])
    profiles = cluster_profiles(clustering, data)
    titles = style.cluster_titles(clustering, chosen, variable_symbols(gene_names, data.variables))
    for ax, cluster, title in zip(axes, chosen, titles, strict=True):
        draw(eigengene_chart(title, profiles[:, cluster], trait, style.colour(cluster)), ax)
    return axes


def eigengene_chart(title: str, profile: Floats, trait: pd.Series, colour: str) -> Chart:
    """Chart an eigengene against a trait: as dots for numbers, and as boxes for categories."""
    values, name = trait_values(trait), style.short(trait.name, 30)
    is_known = ~np.isnan(values + profile)
    values, profile = values[is_known], profile[is_known]
    eigengene = Axis.of_numbers("eigengene", profile)
    if trait.dtype.kind == "f" or not len(values):
        shown = spread(len(values), MAX_DOTS)
        if len(shown) < len(values):
            name += f" ({share(len(shown), len(values))} samples)"
        dots = Dots(values[shown], profile[shown], colour)
        return Chart(title, Axis.of_numbers(name, values), eigengene, [dots])

    groups = pd.Series(profile).groupby(values.astype(int))
    medians = groups.median()
    codes = (medians - medians.median()).abs().nlargest(MAX_LEVELS).index.sort_values()
    if len(codes) < len(medians):
        name = f"{name}: the {len(codes)} most extreme of {len(medians):,}"
    rows = Axis.of_rows(name, [style.short(level) for level in trait.cat.categories[codes]])
    boxes = _boxes([profile[values == code] for code in codes], colour)
    return Chart(title, eigengene, rows, boxes, size=(200, max(17 * len(codes), 120)))


def _boxes(groups: Sequence[Floats], colour: str) -> list[Any]:
    """Mark each group's range, quartiles and median, and the samples if they are few."""
    rows = np.arange(len(groups), dtype=float)
    quantiles = [np.quantile(group, (0, 0.25, 0.5, 0.75, 1)) for group in groups]
    low, first, median, third, high = np.transpose(quantiles)
    edges = rows[:, None] + [-BAR_HEIGHT / 2, BAR_HEIGHT / 2]
    marks: list[Any] = [
        Lines(np.column_stack([low, high]), np.column_stack([rows, rows]), GREY),
        Bars(first, third, rows, colour),
        Lines(np.column_stack([median, median]), edges),
    ]
    heights = rows.repeat([len(group) for group in groups])
    if len(heights) <= _FEW:
        jitter = np.resize([0, -0.2, 0.2, -0.1, 0.1], len(heights))
        marks.append(Dots(np.concatenate(groups), heights + jitter))
    return marks
