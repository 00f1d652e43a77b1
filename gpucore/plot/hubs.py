"""Draw the genes of one cluster by their kME, which is their correlation with its eigengene."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpucore.analysis.samples import spread
from gpucore.data.inputs.annotations import listed
from gpucore.data.inputs.arrays import to_host
from gpucore.exceptions import ParameterError
from gpucore.plot import style
from gpucore.plot.canvas import draw
from gpucore.plot.chart import Axis, Chart, Dots, Grid
from gpucore.plot.samples import Z_SCORE, pooled, share, trait_key, z_scores
from gpucore.plot.traits import MAX_DOTS
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_COLUMNS = 300  # of a heatmap of hubs
_MAX_TIPS = 100  # dots that name their gene under the pointer


def gene_significance(
    table: pd.DataFrame, cluster: Any, trait: Any, ax: "Axes | None" = None
) -> "Axes":
    """Draw the correlation of a cluster's members with a trait against their kME.

    `table` is that of `gpucore.gene_significance`, and `trait` is named as in its columns, without
    "r_".

    Examples
    --------
    >>> import gpucore
    >>> X, labels, hubs = gpucore.datasets.make_simulation((20, 20))
    >>> table = gpucore.gene_significance(labels, X, {"weight": X[:, hubs[1]]})
    >>> gene_significance(table, 1, "weight").get_ylabel()
    'r with weight'
    """
    table = to_host(table)
    traits = [name.removeprefix("r_") for name in table if name.startswith("r_")]
    if str(trait) not in traits:
        raise ParameterError(Parameter("trait", trait), f" is not among {listed(traits, 30)}.")
    members = table[table["cluster"] == cluster]
    if members.empty:
        raise ParameterError(f"There is no cluster {cluster!r} in the table.")
    membership, r = members[["membership", f"r_{trait}"]].to_numpy(float).T
    return draw(significance_chart(members.index, membership, r, trait, style.colour(0)), ax)


def significance_chart(
    names: Sequence[Any], membership: Floats, r: Floats, trait: Any, colour: str
) -> Chart:
    """Chart genes by their kME and their correlation `r` with a trait."""
    shown = spread(len(r), MAX_DOTS)
    x = Axis.of_numbers("kME", membership)
    y = Axis.of_numbers(f"r with {style.short(trait, 24)}", r)
    tips = list(map(str, names)) if len(names) <= _MAX_TIPS else []
    dots = Dots(membership[shown], r[shown], colour, tips)
    return Chart(f"{share(len(shown), len(r))} genes", x, y, [dots])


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
    x = Axis(f"{label} eigengene", -0.5, scores.shape[1] - 0.5, [])
    size = 320, 15 * len(rows)
    return Chart("Hub genes, with their kME", x, Axis.of_rows("", rows), marks, keys, size)
