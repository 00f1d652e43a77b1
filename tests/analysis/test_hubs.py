import numpy as np
import pytest

from gpucore import Clustering, eigengenes, hub_genes
from tests.analysis.cases import fit, planted


@pytest.mark.parametrize("signed", [False, True])
def test_hubs_are_the_members_closest_to_the_eigengene(signed):
    X = planted(gaps=0.05)
    clustering = Clustering.of(fit(X), signed=signed)
    found = hub_genes(clustering, X.iloc[:, ::-1], n_hubs=4)
    for cluster, profile in eigengenes(clustering, X).items():
        r = X.loc[:, clustering.labels == cluster].corrwith(profile)
        expected = r.sort_values(ascending=False, key=None if signed else abs)[:4]
        rows = found[found["cluster"] == cluster]
        assert rows["variable"].tolist() == expected.index.tolist()
        assert rows["rank"].tolist() == [1, 2, 3, 4]
        np.testing.assert_allclose(rows["membership"], expected)


def test_named_and_empty_clusterings():
    X = planted().iloc[:, :3]
    found = hub_genes({"g0": "blue", "g1": "blue", "g2": None}, X, n_hubs=None)
    assert found["cluster"].tolist() == ["blue", "blue"]
    assert hub_genes([-1, -1, -1], X).shape == (0, 4)
