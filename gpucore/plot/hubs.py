"""Draw the genes of one cluster by their kME, which is their correlation with its eigengene."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpucore.analysis.samples import spread
from gpucore.data.inputs.annotations import listed, variable_symbols
from gpucore.data.inputs.arrays import to_host
from gpucore.exceptions import ParameterError
from gpucore.plot import style
from gpucore.plot.canvas import draw
from gpucore.plot.chart import Axis, Chart, Dots, Grid, point_names
from gpucore.plot.samples import Z_SCORE, pooled, share, trait_key, z_scores
from gpucore.plot.traits import MAX_DOTS
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_COLUMNS = 300  # of a heatmap of hubs
_MAX_TIPS = 100  # dots that name their gene under the pointer


def gene_significance(
    table: pd.DataFrame,
    cluster: Any,
    trait: Any,
    ax: "Axes | None" = None,
    *,
    gene_names: Any = None,
) -> "Axes":
    """Draw the correlation of a cluster's members with a trait against their kME.

    `table` is that of `gpucore.gene_significance`, and `trait` is named as in its columns, without
    "r_". The member furthest out in both is named, by its symbol if `gene_names` has one.

    Examples
    --------
    >>> import gpucore
    >>> X, labels, hubs = gpucore.datasets.make_simulation((20, 20))
    >>> table = gpucore.gene_significance(labels, X, {"weight": X[:, hubs[1]]})
    >>> gene_significance(table, 1, "weight").get_ylabel()
    'correlation with weight'
    """
    table = to_host(table)
    traits = [name.removeprefix("r_") for name in table if name.startswith("r_")]
    if str(trait) not in traits:
        raise ParameterError(Parameter("trait", trait), f" is not among {listed(traits, 30)}.")
    is_member = (table["cluster"] == cluster).to_numpy()
    if not is_member.any():
        raise ParameterError(f"There is no cluster {cluster!r} in the table.")
    names = style.shown_names(table.index, is_member, variable_symbols(gene_names, table.index))
    membership, r = table.loc[is_member, ["membership", f"r_{trait}"]].to_numpy(float).T
    return draw(significance_chart(names, membership, r, trait, style.colour(0)), ax)


def significance_chart(
    names: Sequence[Any], membership: Floats, r: Floats, trait: Any, colour: str
) -> Chart:
    """Chart genes by their kME and their correlation `r` with a trait."""
    shown = spread(len(r), MAX_DOTS)
    x = Axis.of_numbers("kME (correlation with the eigengene)", membership)
    y = Axis.of_numbers(f"correlation with {style.short(trait, 20)}", r)
    tips = list(map(str, names)) if len(names) <= _MAX_TIPS else []
    best = int(np.nan_to_num(abs(membership * r)).argmax())
    dots = np.union1d(shown, [best])
    label = point_names([style.short(names[best], 16)], membership[[best]], r[[best]], x, y)
    marks = Dots(membership[dots], r[dots], colour, tips), label
    return Chart(f"{share(len(shown), len(r))} genes", x, y, marks)


def hub_chart(
    names: Sequence[str], values: Floats, profile: Floats, trait: pd.Series | None
) -> Chart:
    """Chart a row of z-scores for each column of `values`, under the trait and the eigengene.

    Samples are sorted by the trait and then by the eigengene, and neighbours are pooled.
    """
    order, label = np.argsort(profile), f"{len(profile):,} samples, sorted by"
    rows, marks, keys = ["eigengene", *names], [], [Z_SCORE]
    if trait is not None:
        levels, key = trait_key(trait)
        order, label = np.lexsort((profile, levels)), f"{label} {key.title} and"
        middles = pooled(np.arange(len(order), dtype=float), MAX_COLUMNS).astype(int)
        marks.append(Grid(levels[None, order[middles]], key, -0.5, 0.3))
        rows, keys = [key.title, *rows], [Z_SCORE, key]
    scores = pooled(np.column_stack([profile, z_scores(values)])[order], MAX_COLUMNS).T
    first = len(marks)  # the row of the eigengene
    marks.append(Grid(scores[:1], Z_SCORE, first - 0.5, first + 0.3))
    marks.append(Grid(scores[1:], Z_SCORE, first + 0.5, len(rows) - 0.5))
    x = Axis(f"{label} the eigengene", -0.5, scores.shape[1] - 0.5, [])
    size = 400, 15 * len(rows)
    return Chart("Hub genes, with their kME", x, Axis.of_rows("", rows), marks, keys, size)
