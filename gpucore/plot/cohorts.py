"""Draw how well clusters hold in another cohort."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.data.inputs.arrays import to_host
from gpucore.plot.axes import get_panels
from gpucore.plot.canvas import draw
from gpucore.plot.chart import GREY, Axis, Chart, Dots, Key, Lines

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

_VERDICTS = {"preserved": "#1f77b4", "weakened": "#e7a800", "not preserved": "#d62728"}
_Z_LEVELS = 2, 10  # Langfelder et al. 2011: no evidence below the first, strong above the second


def preservation(table: pd.DataFrame, *, figure: "FigureBase | None" = None) -> NDArray[Any]:
    """Draw the table of `module_preservation`: both cohorts' densities, and Zsummary by size.

    Examples
    --------
    >>> import gpucore
    >>> X, labels = gpucore.datasets.make_modules(80, 400)[:2]
    >>> len(preservation(gpucore.module_preservation(labels, X[:40], X[40:])))
    2
    """
    densities, sizes = preservation_charts(to_host(table), "the first cohort", "the second")
    axes = get_panels(figure, 2)
    draw(densities._replace(keys=()), axes[0])
    draw(sizes, axes[1])
    return axes


def preservation_charts(table: pd.DataFrame, reference: str, other: str) -> list[Chart]:
    """Chart a dot for each tested cluster. The cohorts have the names `reference` and `other`."""
    table = table.dropna(subset="verdict")
    key = Key.of_categories("", list(_VERDICTS), list(_VERDICTS.values()))
    colours, tips = table["verdict"].map(_VERDICTS).tolist(), list(map(str, table["cluster"]))
    first, second, z, size = (
        table[name].to_numpy(float)
        for name in ("density_reference", "density", "z_summary", "n_variables")
    )
    x = Axis.of_numbers(f"mean correlation in {reference}", [0, 1, *first, *second])
    y = x._replace(title=f"mean correlation in {other}")
    diagonal = Lines([[x.start, x.stop]], [[x.start, x.stop]], GREY)
    densities = Chart("", x, y, [diagonal, Dots(first, second, colours, tips)], [key], (230, 230))

    size = np.log10(size)
    x, y = Axis.of_numbers("log10 of genes", size), Axis.of_numbers("Zsummary", [*_Z_LEVELS, *z])
    levels = Lines([[x.start, x.stop]] * 2, [[level, level] for level in _Z_LEVELS], GREY)
    return [densities, Chart("", x, y, [levels, Dots(size, z, colours, tips)], [key], (230, 230))]
