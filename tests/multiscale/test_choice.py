"""The default finds groups in the networks that people try first."""

import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from gpucore import MultiscaleClustering
from tests.values.test_graph_objects import unweighted

KARATE, NOVEL = nx.karate_club_graph(), nx.les_miserables_graph()
CLASSIC = {
    "karate": (KARATE, 2, 5),
    "unweighted karate": (unweighted(KARATE), 2, 5),
    "novel": (NOVEL, 3, 12),
    "unweighted novel": (unweighted(NOVEL), 3, 12),
    "women": (nx.davis_southern_women_graph(), 2, 5),
    "families": (nx.florentine_families_graph(), 2, 5),
    "kite": (nx.krackhardt_kite_graph(), 2, 3),
}


@pytest.mark.parametrize("method", ["afg", "rb"])
@pytest.mark.parametrize(("graph", "fewest", "most"), CLASSIC.values(), ids=CLASSIC)
def test_classic_networks_give_a_few_groups_of_high_modularity(graph, fewest, most, method):
    model = MultiscaleClustering(method=method, n_init=2, n_jobs=1).fit(graph)
    assert fewest <= model.n_clusters_ <= most
    louvain = nx.community.louvain_communities(graph, seed=0)
    found = nx.community.modularity(graph, model.summary()["members"])
    assert found > 0.9 * nx.community.modularity(graph, louvain)


@pytest.mark.parametrize(("n_cliques", "size"), [(30, 5), (20, 3)])
def test_cliques_below_the_resolution_limit_are_still_found(n_cliques, size):
    model = MultiscaleClustering(n_init=2, n_jobs=1).fit(nx.ring_of_cliques(n_cliques, size))
    np.testing.assert_array_equal(model.labels_, np.arange(n_cliques).repeat(size))


@pytest.mark.parametrize("graph", [nx.star_graph(10), nx.complete_graph(8)], ids=["star", "clique"])
def test_a_network_without_groups_stays_whole(graph):
    assert MultiscaleClustering().fit(graph).n_clusters_ == 1


def test_uneven_groups_of_samples_do_not_fray():
    X, truth = make_blobs([60, 20, 10, 10, 5], 5, random_state=0)
    assert adjusted_rand_score(truth, MultiscaleClustering(n_init=2).fit_predict(X)) > 0.8
