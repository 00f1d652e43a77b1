"""The result value of the estimators that cluster items."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

from gpucore import CAST, Graph, Multidendrogram, MultiscaleClustering, modularity

X = pd.DataFrame(
    [[0, 1, 9], [9, 1, 0], [0, 2, 9], [9, 2, 0], [1, 1, 9.0]], list("abcde"), list("xyz")
)


@pytest.mark.parametrize("kind", [CAST, Multidendrogram, MultiscaleClustering])
def test_the_summary_names_the_members_and_rows_are_aligned_by_name(kind):
    with pytest.raises(NotFittedError):
        kind().summary()
    model = kind().fit(X)
    assert model.summary()["members"].tolist() == [["a", "c", "e"], ["b", "d"]]
    found = model.to_clustering()
    assert (found.method, found.unit) == (kind.__name__, "item")
    np.testing.assert_array_equal(found.align(X[::-1]).values, X.T)
    assert kind(similarity="precomputed").fit(X.T.corr()).to_clustering().axis is None


def test_the_result_holds_the_scales():
    scan, tree = MultiscaleClustering().fit(X), Multidendrogram().fit(X)
    found = scan.to_clustering()
    assert found.profile is scan.profile_
    used = [found.settings[name] for name in ("scale", "modularity", "bounds")]
    assert used == [scan.scale_, scan.modularity_, scan.bounds_]
    assert tree.to_clustering().hierarchy["children"] == tree.children_


@pytest.mark.parametrize("kind", [CAST, Multidendrogram, MultiscaleClustering])
def test_a_graph_needs_no_parameter(kind):
    graph = Graph.from_edges([0, 0, 2, 1], [2, 4, 4, 3], [1] * 4, names=X.index)
    found = kind().fit(graph).to_clustering()
    assert found.summary()["members"].tolist() == [["a", "c", "e"], ["b", "d"]]
    assert found.axis is None


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_the_cophenetic_correlation_matches_features_by_name(convert):
    model = Multidendrogram().fit(X)
    expected = model.cophenetic_correlation(X.to_numpy())
    for same in (X, X[["z", "x", "y"]], X.assign(note="text", w=range(5))):
        assert model.cophenetic_correlation(convert(same)) == expected
    for other in (X.drop(columns="y"), X.rename(columns={"y": "w"})):
        with pytest.raises(ValueError, match=r"X lacks 1 .* 'y'"):
            model.cophenetic_correlation(convert(other))


def test_items_are_matched_by_name():
    S, order = X.T.corr(), list("badce")
    by_rows, by_pairs = Multidendrogram().fit(X), Multidendrogram(similarity="precomputed").fit(S)
    assert by_rows.cophenetic_correlation(X.loc[order]) == by_rows.cophenetic_correlation(X)
    assert by_pairs.cophenetic_correlation(S.loc[order]) == by_pairs.cophenetic_correlation(S)
    labels = pd.Series(by_pairs.labels_, X.index)
    assert modularity(S, labels[order]) == modularity(S, by_pairs.labels_)
    with pytest.raises(ValueError, match=r"X lacks 1 item.* 'a'"):
        by_rows.cophenetic_correlation(X.rename(index={"a": "f"}))
    with pytest.raises(ValueError, match=r"labels lacks 1 item.* 'a'"):
        modularity(S, labels.rename({"a": "f"}))
