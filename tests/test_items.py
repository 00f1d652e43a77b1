"""The result value of the estimators that cluster items."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from gpucore import CAST, Multidendrogram, MultiscaleClustering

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
