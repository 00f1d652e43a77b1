"""Draw each cluster's score on a map of the samples, such as a UMAP of cells."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpucore.analysis.naming import named_clustering
from gpucore.analysis.profiles import cluster_profiles
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.anndata import is_anndata
from gpucore.data.inputs.annotations import matched_rows, variable_symbols
from gpucore.exceptions import ParameterError
from gpucore.plot import style
from gpucore.plot.axes import PLAIN_TEXT, get_panels
from gpucore.plot.samples import Z_SCORE
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase


def embedding(
    model: Any,
    X: Any,
    basis: Any = "umap",
    *,
    clusters: Iterable[Any] | None = None,
    gene_names: Any = None,
    figure: "FigureBase | None" = None,
) -> NDArray[Any]:
    """Colour the samples by the eigengene of each of `clusters`, by default the first 12.

    `basis` names an embedding that an AnnData object holds, as "umap" does `obsm["X_umap"]`, or is
    a table with a row for each sample. Its first two columns are drawn, with the highest scores on
    top. The panels' Axes are returned.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, _ = make_simulation((20, 20))
    >>> len(embedding(labels, X, X[:, [0, 20]]))
    2
    """
    clustering = named_clustering(model, X)
    data, chosen = clustering.align(X), style.chosen(clustering, clusters, style.PANELS)
    points = _coordinates(X, basis, data)
    axes = get_panels(figure, len(chosen), 2.6)
    if not chosen:
        return np.array([style.say_no_cluster(axes[0])])
    profiles = cluster_profiles(clustering, data)
    titles = style.cluster_titles(clustering, chosen, variable_symbols(gene_names, data.variables))
    area = float(np.clip(12_000 / len(points), 1, 30))  # square points; the dots just fill a panel
    dots: dict[str, Any] = {"s": area, "lw": 0, "rasterized": True}
    scale: dict[str, Any] = {"cmap": "coolwarm", "vmin": Z_SCORE.low, "vmax": Z_SCORE.high}
    for ax, cluster, title in zip(axes, chosen, titles, strict=True):
        order = np.argsort(profiles[:, cluster])
        drawn = ax.scatter(*points[order].T, c=profiles[order, cluster], **dots, **scale)
        ax.set_title(title, loc="left", size=9, **PLAIN_TEXT)
        ax.set_axis_off()
    label = "eigengene (standard deviations)"
    axes[0].figure.colorbar(drawn, ax=list(axes), shrink=0.6, extend="both", label=label)
    return axes


def _coordinates(X: Any, basis: Any, data: Dataset) -> Floats:
    if isinstance(basis, str):
        stored = list(X.obsm) if is_anndata(X) else []
        keys = [key for key in (f"X_{basis}", basis) if key in stored]
        if not keys:
            raise ParameterError(
                Parameter("basis"),
                f" names {basis!r}, but the embeddings that X holds are {stored}. Compute one, as "
                "scanpy.tl.umap does, or pass the coordinates.",
            )
        basis = X.obsm[keys[0]]
    points = matched_rows(basis, data.samples, data.shape[0], "basis").select_dtypes("number")
    if points.shape[1] < 2:
        raise ParameterError(Parameter("basis"), " needs two columns of numbers.")
    return points.iloc[:, :2].to_numpy(np.float64)
