import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import gpucore
from gpucore.datasets import make_modules
from gpucore.plot import sweep


@pytest.mark.parametrize(
    ("sizes", "levels", "along", "n_lines"),
    [
        ([4, 8], [0.8, 0.4, 0.6], "min_coherence", 2),
        ([4, 8, 16], [0.5], "min_cluster_size", 1),
        (range(2, 14), np.linspace(0.3, 1, 13), "min_coherence", 12),
    ],
)
def test_every_row_is_a_point_on_a_line(sizes, levels, along, n_lines):
    result = gpucore.sweep(make_modules(30, 80).X, min_cluster_size=sizes, min_coherence=levels)
    ax = sweep(result, Figure(layout="constrained").subplots(), value="n_clustered")
    ax.figure.savefig(io.BytesIO(), format="png")
    points = np.vstack([line.get_xydata() for line in ax.lines]).tolist()
    assert sorted(points) == sorted(result.table[[along, "n_clustered"]].to_numpy().tolist())
    assert all((np.diff(line.get_xdata()) > 0).all() for line in ax.lines)
    assert len(ax.lines) == n_lines
    assert (ax.get_legend() is None) == (n_lines > 10) == (len(ax.figure.axes) == 2)
    with pytest.raises(ValueError, match="value must be"):
        sweep(result, value="size")
