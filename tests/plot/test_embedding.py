import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from gpucore import eigengenes, plot
from gpucore.exceptions import ParameterError
from tests.analysis.cases import fit, planted

X = planted()
POINTS = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), X.index)


def test_each_cell_has_its_score_at_its_place():
    model, cells = fit(X), anndata.AnnData(X, obsm={"X_umap": POINTS.to_numpy()})
    scores = eigengenes(model, X)[2].sort_values()
    for data, basis in [(cells, "umap"), (cells, "X_umap"), (X, POINTS[::-1])]:
        (ax,) = plot.embedding(model, data, basis, clusters=[2], figure=Figure())
        (dots,) = ax.collections
        np.testing.assert_allclose(dots.get_array(), scores)
        np.testing.assert_allclose(dots.get_offsets(), POINTS.loc[scores.index, :1])
    with pytest.raises(ParameterError, match=r"names 'tsne'.*\['X_umap'\]"):
        plot.embedding(model, cells, "tsne")
    with pytest.raises(ParameterError, match="two columns"):
        plot.embedding(model, X, POINTS[0])
