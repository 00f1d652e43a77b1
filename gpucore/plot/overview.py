"""Draw the samples of a study: their depth, and their first principal components."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.analysis.naming import named_clustering
from gpucore.analysis.samples import SampleChecks, check_samples
from gpucore.plot import style
from gpucore.plot.axes import get_panels
from gpucore.plot.canvas import draw
from gpucore.plot.chart import Axis, Chart, Dots, Texts
from gpucore.plot.samples import sample_trait, trait_key

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

_MAX_NAMED = 4  # of the samples that lie far from the rest; more names would overlap
_MAX_TIPS = 400


def sample_overview(
    model: Any, X: Any, by: Any = None, *, figure: "FigureBase | None" = None
) -> NDArray[Any]:
    """Draw each sample's depth against its genes seen, and its first principal components.

    `by` has a value for each sample, which colours it. Samples that lie far from the rest are
    named. Of over 1,500 samples an even selection is drawn. The panels' Axes are returned.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, _ = make_simulation((20, 20))
    >>> len(sample_overview(labels, X, ["F", "M"] * 50))
    3
    """
    clustering = named_clustering(model, X)
    data = clustering.align(X)
    charts = sample_charts(check_samples(clustering, data), sample_trait(by, data, "by"))
    axes = get_panels(figure, len(charts))
    for ax, chart in zip(axes, charts, strict=True):
        draw(chart if ax is axes[-1] else chart._replace(keys=()), ax)
    return axes


def sample_charts(checks: SampleChecks, trait: pd.Series | None) -> list[Chart]:
    """Chart the samples that have principal components, coloured by the trait if there is one."""
    is_shown = checks.table["PC1"].notna().to_numpy()
    table = checks.table[is_shown].copy()
    colours, keys = style.colour(0), []
    if trait is not None:
        values, key = trait_key(trait)
        colours, keys = key.colours_of(values[is_shown]), [key]
    tips = list(map(str, table.index)) if len(table) <= _MAX_TIPS else []
    titles = {"depth": "depth (total counts)", "mean": "mean value", "genes_seen": "genes seen"}
    if "depth" in table and table["depth"].max() >= 1e6:
        table["depth"] /= 1e6
        titles["depth"] = "depth (millions of counts)"
    for k, share in enumerate(checks.explained, start=1):
        titles[f"PC{k}"] = f"PC{k} ({share:.0%} of the variance)"
    titles["distance"] = "distance from the rest (1 is usual)"
    columns = [name for name in titles if name in table]

    charts, outliers = [], table[table["is_outlier"]].nlargest(_MAX_NAMED, "distance")
    for across, up in zip(columns[::2], columns[1::2], strict=False):
        x, y = (Axis.of_numbers(titles[name], table[name]) for name in (across, up))
        dots = Dots(table[across].to_numpy(float), table[up].to_numpy(float), colours, tips)
        labels = _names(outliers[[across, up]], x, y)
        charts.append(Chart("", x, y, [dots, labels], keys, (215, 200)))
    return charts


def _names(points: pd.DataFrame, x: Axis, y: Axis) -> Texts:
    """Put each name just above or below its point, on the side that keeps it within the axes."""
    across, up = points.to_numpy(float).T
    inset, step = 0.15 * (x.stop - x.start), 0.05 * (y.stop - y.start)
    up = np.where(up > y.stop - 2 * step, up - step, up + step)
    names = [style.short(name, 16) for name in points.index]
    return Texts(across.clip(x.start + inset, x.stop - inset), up, names)
