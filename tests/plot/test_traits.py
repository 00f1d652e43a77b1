import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gpucore
from gpucore import plot
from gpucore.exceptions import ParameterError
from tests.analysis.cases import fit, planted
from tests.export.names import MATH

X = planted()
TRAITS = pd.DataFrame({MATH[1]: X["g6"], "diet": np.resize(MATH, 40), "same": 1.0}, X.index)


@pytest.fixture(scope="module")
def model():
    return fit(X)


def test_the_trait_heatmap_has_the_strongest_cluster_on_top(model):
    tests = gpucore.trait_associations(model, X, TRAITS)
    symbols = {name: name.upper() for name in X}
    ax = plot.trait_heatmap(model, tests, Figure().subplots(), max_clusters=2, gene_names=symbols)
    best = model.labels_[6]
    expected = tests.query("cluster == @best")["correlation"][:2]
    np.testing.assert_allclose(ax.images[0].get_array()[0], expected)
    name = model.summary()["representative"][best].upper()
    assert ax.get_yticklabels()[0].get_text() == f"{best}: {name}"
    assert len(ax.texts) == (tests["p_adjusted"] < 0.05).sum()
    assert ax.get_ylabel() == "2 of 3 clusters"
    ax.figure.savefig(io.BytesIO(), format="png")


def test_eigengenes_get_boxes_or_dots(model):
    profile = gpucore.eigengenes(model, X)[1]
    (ax,) = plot.eigengenes(model, X, TRAITS["diet"][::-1], clusters=[1], figure=Figure())
    expected = profile.groupby(TRAITS["diet"]).quantile(0.25)
    np.testing.assert_allclose([box.get_x() for box in ax.patches], expected)
    assert [label.get_text() for label in ax.get_yticklabels()] == expected.index.tolist()
    ax.figure.savefig(io.BytesIO(), format="png")
    (ax,) = plot.eigengenes(model, X, X["g0"], clusters=[1], figure=Figure())
    np.testing.assert_allclose(ax.collections[0].get_offsets(), np.column_stack([X["g0"], profile]))


def test_genes_are_drawn_by_their_kme_and_their_correlation_with_the_trait(model):
    table = gpucore.gene_significance(model, X, TRAITS)
    ax = plot.gene_significance(table, 1, MATH[1], Figure().subplots())
    members = X.loc[:, model.labels_ == 1]
    expected = [members.corrwith(y) for y in (gpucore.eigengenes(model, X)[1], X["g6"])]
    np.testing.assert_allclose(ax.collections[0].get_offsets(), np.transpose(expected))
    ax.figure.savefig(io.BytesIO(), format="png")
    with pytest.raises(ParameterError, match="not among"):
        plot.gene_significance(table, 1, "height")
    with pytest.raises(ParameterError, match="no cluster 7"):
        plot.gene_significance(table, 7, MATH[1])
