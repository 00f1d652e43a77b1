import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import dendrogram

import gpucore
from gpucore import plot
from gpucore.exceptions import ParameterError
from tests.export.studies import families_study

X, TRAITS = families_study()


@pytest.fixture(scope="module")
def model():
    return gpucore.CoreModules().fit(X)


def legend(ax):
    ax.figure.savefig(io.BytesIO(), format="svg")
    return [text.get_text().strip() for text in ax.get_legend().get_texts()]


def test_the_tree_is_scipys_with_a_colour_for_each_family(model):
    ax = plot.module_tree(model, Figure().subplots())
    expected = dendrogram(model.to_clustering().module_tree, no_plot=True)
    corners = np.array(ax.collections[0].get_segments())
    np.testing.assert_allclose(
        sorted((10 * corners[..., 0] + 5).tolist()), sorted(expected["icoord"])
    )
    np.testing.assert_allclose(sorted(corners[..., 1].tolist()), sorted(expected["dcoord"]))
    families = model.summary()["family"][expected["leaves"]]
    assert ax.images[0].get_array()[0].tolist() == families.tolist()
    assert [name.partition(":")[0] for name in legend(ax)] == ["0", "1"]
    with pytest.raises(ParameterError, match="needs a CoreModules"):
        plot.module_tree(model.labels_)


def test_like_eigengenes_are_neighbours(model):
    ax = plot.eigengene_correlations(model, X, Figure().subplots(), clusters=[0, 2, 1])
    order = [int(label.get_text().partition(":")[0]) for label in ax.get_yticklabels()]
    assert abs(order.index(0) - order.index(1)) == 1
    expected = gpucore.eigengenes(model, X)[order].corr()
    np.testing.assert_allclose(ax.images[0].get_array(), expected)


def test_the_overview_names_a_stray_sample():
    stray = X.copy()
    stray.loc["s7"] += 3 * np.random.default_rng(0).normal(size=120)
    axes = plot.sample_overview(np.zeros(120, int), stray, TRAITS["sex"], figure=Figure())
    assert [[text.get_text() for text in ax.texts] for ax in axes] == [["s7"]] * 3
    assert legend(axes[-1]) == ["F", "M"]
    assert len(np.unique(axes[1].collections[0].get_facecolors()[::2], axis=0)) == 1


def test_preservation_shows_both_densities(model):
    other = families_study(seed=1)[0]
    table = gpucore.module_preservation(model, X, other, n_permutations=50)
    densities, sizes = plot.preservation(table, figure=Figure())
    expected = table[["density_reference", "density"]]
    np.testing.assert_allclose(densities.collections[1].get_offsets(), expected)
    np.testing.assert_allclose(sizes.collections[1].get_offsets()[:, 1], table["z_summary"])
    assert legend(sizes) == ["preserved", "weakened", "not preserved"]
