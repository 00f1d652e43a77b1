"""The report's pictures, as PNG images inside the page."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpucore.plot import dendrogram, members, networks, profile
from gpucore.types import SpanningForest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gpucore.estimator import CoreClustering

MAX_TREE_NODES = 300_000
_DPI = 130


class Picture(NamedTuple):
    """A section of the report. `png` is in base 64, or empty if the caption says why not."""

    title: str
    caption: str
    png: str = ""


def core_pictures(model: "CoreClustering", X: Any, forest: SpanningForest) -> Iterator[Picture]:
    """Yield the tree and, for data with clusters, the heatmap and the profiles."""
    if model.n_clusters_ and model.forest_ is not None:
        forest = model.forest_  # it leaves out the noise below ξ
    if forest.n_edges >= MAX_TREE_NODES:
        yield Picture("Spanning tree", "The tree is too large to draw; tree.graphml holds it.")
    else:
        yield Picture(
            "Spanning tree",
            "Each dot is a variable, linked along its strongest similarities. Colours are "
            "clusters, rings are representatives and grey is unclustered. Lengths mean nothing.",
            _png(7.5, lambda figure: networks.tree(model, figure.subplots(), forest=forest)),
        )
    if model.forest_ is None or model.similarity == "precomputed" or not model.n_clusters_:
        return
    n_rows = int((model.labels_ >= 0).sum())
    yield Picture(
        "Heatmap",
        "A row for each member, cluster by cluster, flipped if it runs against its "
        "representative. Grey is a missing value.",
        _png(min(4 + n_rows / 40, 8), lambda figure: members.heatmap(model, X, figure.subplots())),
    )
    n_panels = min(model.n_clusters_, members.PROFILE_CLUSTERS)
    which = "each cluster" if n_panels == model.n_clusters_ else f"the first {n_panels} clusters"
    yield Picture(
        "Member profiles",
        f"The members of {which} over the samples. The representative is black.",
        _png(
            1.7 + 1.7 * np.ceil(n_panels / 3),
            lambda figure: members.profiles(model, X, figure=figure),
        ),
    )


def item_pictures(model: Any) -> Iterator[Picture]:
    """Yield the dendrogram and the scale profile, of a model that has them."""
    if hasattr(model, "leaves_"):
        yield Picture(
            "Multidendrogram",
            "Colours are the clusters below the dashed cut. A band marks a merge of tied clusters.",
            _png(5.5, lambda figure: dendrogram.multidendrogram(model, figure.subplots())),
        )
    if len(getattr(model, "profile_", ())) > 1:
        yield Picture(
            "Scale profile",
            "The number of clusters at every scale. A long plateau is a stable partition.",
            _png(4.5, lambda figure: profile.scale_profile(model, figure.subplots())),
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
