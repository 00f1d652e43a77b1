"""The report's pictures, as PNG images inside the page."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpucore.plot import dendrogram, members, networks, profile, style
from gpucore.values.clustering import Clustering
from gpucore.values.graphs import SpanningForest

if TYPE_CHECKING:
    from matplotlib.figure import Figure


MAX_TREE_NODES = 300_000
_DPI = 130


class Picture(NamedTuple):
    """A section of the report. `png` is in base 64, or empty if the caption says why not."""

    title: str
    caption: str
    png: str = ""


def core_pictures(clustering: Clustering, X: Any, forest: SpanningForest) -> Iterator[Picture]:
    """Yield the tree and, for data with clusters, the heatmap and the profiles."""
    settings = clustering.settings
    if clustering.n_clusters and clustering.forest and settings.get("method") != "standard":
        u, v, weight = forest.edges.take(forest.weight >= settings.get("min_coherence", 0))
        forest = replace(forest, u=u, v=v, weight=weight)  # without the noise below ξ
    if forest.n_edges >= MAX_TREE_NODES:
        yield Picture("Spanning tree", "The tree is too large to draw; tree.graphml holds it.")
    else:
        yield Picture(
            "Spanning tree",
            "Each dot is a variable, linked along its strongest similarities. Colours are "
            "clusters, rings are representatives and grey is unclustered. Lengths mean nothing.",
            _png(7.5, lambda figure: networks.tree(clustering, figure.subplots(), forest=forest)),
        )
    if clustering.axis is None or not clustering.n_clusters:
        return
    n_rows = int((clustering.labels >= 0).sum())
    yield Picture(
        "Heatmap",
        "A row for each member, cluster by cluster, flipped if it runs against its "
        "representative. Grey is a missing value.",
        _png(
            min(4 + n_rows / 40, 8),
            lambda figure: members.heatmap(clustering, X, figure.subplots()),
        ),
    )
    n_panels = min(clustering.n_clusters, style.PANELS)
    which = (
        "each cluster" if n_panels == clustering.n_clusters else f"the first {n_panels} clusters"
    )
    yield Picture(
        "Member profiles",
        f"The members of {which} over the samples. The representative is black.",
        _png(
            1.7 + 1.7 * np.ceil(n_panels / 3),
            lambda figure: members.profiles(clustering, X, figure=figure),
        ),
    )


def item_pictures(clustering: Clustering) -> Iterator[Picture]:
    """Yield the dendrogram and the scale profile, of a model that has them."""
    if clustering.hierarchy is not None:
        yield Picture(
            "Multidendrogram",
            "Colours are the clusters below the dashed cut. A band marks a merge of tied clusters.",
            _png(5.5, lambda figure: dendrogram.multidendrogram(clustering, figure.subplots())),
        )
    if clustering.profile is not None and len(clustering.profile) > 1:
        yield Picture(
            "Scale profile",
            "The number of clusters at every scale. A long plateau is a stable partition.",
            _png(4.5, lambda figure: profile.scale_profile(clustering, figure.subplots())),
        )


def _png(height: float, draw: Callable[["Figure"], object]) -> str:
    from matplotlib.figure import Figure

    figure, stream = Figure((10, height), _DPI, layout="constrained"), io.BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the font lacks is whole in the page's table.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(figure)
        figure.savefig(stream, format="png", dpi=_DPI, metadata={"Software": None})
    return base64.b64encode(stream.getvalue()).decode()
