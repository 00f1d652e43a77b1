import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import sparse

from gpucore import CoreClustering
from gpucore.plot import heatmap, profiles
from tests.export.names import MATH, named_pairs

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fit(X, **options):
    return CoreClustering(**{"min_cluster_size": 2, "min_coherence": 0.9, **options}).fit(X)


def image(model, X, **options):
    return heatmap(model, X, Figure().subplots(), **options).images[0].get_array().filled(np.nan)


def test_rows_are_z_scores_by_cluster_turned_like_the_representative():
    X = named_pairs(list("abc")).iloc[:, [0, 2, 4, 1, 3, 5]].copy()
    X["copy1"] *= -3
    X.iloc[5, 0] = np.nan
    model, scores = fit(X), (X - X.mean()) / X.std(ddof=0)
    scores["copy1"] *= -1
    order = [name for members in model.summary()["members"] for name in members]
    np.testing.assert_allclose(image(model, X), scores[order].T)
    np.testing.assert_allclose(image(model, X * 1e300, clusters=[2]), scores[order[4:]].T)
    (ax,) = profiles(model, X, clusters=[1], figure=Figure())
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], scores[order[2:4]].T)
    assert ax.lines[0].get_color() == "black"


def test_sparse_input_is_made_dense_only_where_drawn():
    X = named_pairs(list("ab")).to_numpy().clip(0)
    model = fit(X)
    np.testing.assert_allclose(image(model, sparse.coo_array(X)), image(model, X))
    tall = sparse.random_array((10**7, 4), density=1e-4, rng=0)
    ax = heatmap(model, tall, Figure().subplots())
    assert ax.images[0].get_array().shape == (4, 1500)
    assert ax.get_xlabel() == "1,500 of 10,000,000 samples"


def test_hundreds_of_clusters():
    X = named_pairs([f"g{index}" for index in range(900)])
    model = fit(X, representative=None)
    ax = heatmap(model, X, Figure().subplots())
    assert ax.get_ylabel() == "160 variables in 80 of 900 clusters"
    ax = heatmap(model, X, Figure().subplots(), clusters=range(900))
    assert ax.get_ylabel() == "1,500 of 1,800 variables in 900 clusters"
    assert len(ax.get_yticks()) < 30
    assert len(profiles(model, X, figure=Figure())) == 12


@pytest.mark.parametrize("level", [0.9, 2.0])
def test_own_figures_render_names_as_plain_text(level):
    X = named_pairs(MATH)
    model = fit(X, min_coherence=level)
    ax, panels = heatmap(model, X), profiles(model, X)
    for figure in (ax.figure, panels[0].figure):
        figure.savefig(io.BytesIO(), format="png")
        pyplot.close(figure)
    if level > 1:
        assert ax.texts[0].get_text() == panels[0].texts[0].get_text() == "No clusters"
    else:
        assert {label.get_text()[3:] for label in ax.get_yticklabels()} == set(MATH)
        assert {panel.get_title("left").split()[1] for panel in panels} == set(MATH)


@pytest.mark.parametrize("plot", [heatmap, profiles])
def test_errors_name_their_cause(plot):
    X = named_pairs(list("ab"))
    for model, data, options, words in (
        (fit(X), X.T, {}, "lacks 4 of the model"),
        (fit(X), X, {"clusters": [2]}, "no cluster 2"),
        (fit(X.corr().abs(), similarity="precomputed"), X, {}, "fitted on samples by variables"),
    ):
        with pytest.raises(ValueError, match=words):
            plot(model, data, **options)


def test_samples_can_be_sorted_and_labelled():
    X, group = named_pairs(list("ab")), np.resize(["y", "x", None], 30)
    model, order = fit(X), np.r_[1:30:3, 0:30:3, 2:30:3]
    ax = heatmap(model, X, Figure().subplots(), order_by=group)
    np.testing.assert_allclose(ax.images[0].get_array(), image(model, X)[:, order])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["x", "y", "unknown"]


def test_profiles_of_many_samples_are_pooled_and_sorted_unless_they_are_a_series():
    cells = named_pairs(["a"], 800)
    for X, is_sorted in ((cells, True), (cells.cumsum(), False)):
        (ax,) = profiles([0, 0], X, figure=Figure())
        scores = (X - X.mean()) / X.std(ddof=0)
        rows = scores.iloc[np.argsort(scores.mean(axis=1))] if is_sorted else scores
        expected = rows["a"].to_numpy().reshape(80, 10).mean(axis=1)
        np.testing.assert_allclose(ax.lines[0].get_ydata(), expected)
        assert ("sorted" in ax.figure.get_supxlabel()) == is_sorted
