import io
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError

from gpucore import Multidendrogram
from gpucore.plot import multidendrogram

LINE = np.c_[[7, 0, 4, 1, 8, 2]]


def draw(X, **options):
    ax = Figure().subplots()
    assert multidendrogram(Multidendrogram(**options).fit(X), ax) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    return ax


def test_bars_stems_and_bands():
    ax = draw(pd.DataFrame(LINE, index=LINE[:, 0]))
    assert [label.get_text() for label in ax.get_xticklabels()] == list("780124")
    bands, lines = ax.collections
    boxes = [path.get_extents().extents.tolist() for path in bands.get_paths()]
    assert boxes == [[2, 1, 4, 2], [0.5, 4, 5, 8]]
    segments = {tuple(segment.ravel()) for segment in lines.get_segments()}
    bars = {(0, 1, 1, 1), (2, 1, 4, 1), (0.5, 4, 5, 4)}
    stems = {(x, 0, x, 1) for x in range(5)} | {(0.5, 1, 0.5, 4), (3, 1, 3, 4), (5, 0, 5, 4)}
    assert segments == bars | stems
    assert len(np.unique(lines.get_colors(), axis=0)) == 3
    assert 1 < ax.lines[0].get_ydata()[0] < 4


def test_names_are_plain_text():
    names = [r"$\broken{$", "$5 to $10", "a_b"]
    labels = draw(pd.DataFrame([0, 1, 3], index=names)).get_xticklabels()
    assert [label.get_text() for label in labels] == names
    assert not any(label.get_parse_math() for label in labels)


def test_a_deep_tree_is_drawn_without_names():
    ax = draw(np.c_[np.arange(1500) ** 2], linkage="single")
    assert (list(ax.get_xticks()), ax.get_xlabel()) == ([], "1,500 items")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_items", [1, 3])
def test_a_flat_tree_gets_its_own_figure(n_items):
    ax = multidendrogram(Multidendrogram().fit(np.zeros((n_items, 1))))
    pyplot.close(ax.figure)
    assert len(ax.get_xticks()) == n_items


def test_errors_name_their_cause(monkeypatch):
    with pytest.raises(NotFittedError):
        multidendrogram(Multidendrogram())
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"needs matplotlib.*\[plot\]"):
        multidendrogram(Multidendrogram().fit(LINE))
