import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError

from gpucore import Multidendrogram, MultiscaleClustering
from gpucore.plot import scale_profile
from tests.multiscale.oracle import blobs

POINTS = blobs(30)


def drawn(model):
    """Return the Axes, the steps' heights and edges, and the two ends of the marked plateau."""
    ax = Figure().subplots()
    assert scale_profile(model, ax) is ax
    ax.figure.draw_without_rendering()
    counts, edges, _ = ax.patches[0].get_data()
    return ax, counts, edges, ax.collections[0].get_segments()[0]


@pytest.mark.parametrize(
    ("model", "name", "scale"),
    [
        (MultiscaleClustering(), "r − r_min", "log"),
        (MultiscaleClustering(method="rb"), "γ", "linear"),
        (Multidendrogram(), "height", "linear"),
    ],
)
def test_steps_are_as_wide_as_their_persistence(model, name, scale):
    profile = model.fit(POINTS).profile_
    ax, counts, edges, mark = drawn(model)
    assert name in ax.get_xlabel()
    assert ax.get_xscale() == scale
    np.testing.assert_array_equal(counts, profile["n_clusters"])
    widths = np.diff(np.log(edges) if scale == "log" else edges)
    finite = np.isfinite(profile["persistence"])
    np.testing.assert_allclose(widths[finite], profile["persistence"][finite])
    shift = model.bounds_[0] if scale == "log" else 0
    assert mark[0, 0] <= model.scale_ - shift < mark[1, 0]
    assert mark[0, 1] == model.n_clusters_


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("W", "ends"),
    [(1 - np.eye(4), None), (np.eye(4) - 1, None), ([[1]], None), (1 - np.eye(4), (-9, -5))],
)
def test_trivial_profiles_are_drawn(W, ends):
    edges = drawn(MultiscaleClustering(similarity="precomputed", scale_range=ends).fit(W))[2]
    assert np.isfinite(edges).all()
    assert (np.diff(edges) > 0).all()


def test_models_without_a_profile_are_refused():
    with pytest.raises(NotFittedError):
        scale_profile(MultiscaleClustering())
    with pytest.raises(ValueError, match="solved one scale"):
        scale_profile(MultiscaleClustering(scale=0).fit(POINTS))
    with pytest.raises(ValueError, match="got KMeans"):
        scale_profile(KMeans(2).fit(POINTS))
