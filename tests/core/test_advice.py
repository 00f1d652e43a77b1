import re

import pytest

from gpucore import CoreClustering, Graph
from gpucore.exceptions import NoClusterWarning
from tests import oracle, samples


@pytest.mark.parametrize("method", ["hybrid", "standard", "greedy"])
@pytest.mark.parametrize("seed", range(3))
def test_the_warning_names_the_nearest_parameters_that_work(backend, method, seed):
    X = samples.data("modules", seed, p=30)
    W = oracle.weights(X)
    size, level = 8, round(oracle.forest(W)[5][2], 2)
    options = {"min_cluster_size": size, "min_coherence": level, "method": method}

    def count(size, level):
        return len(oracle.cluster(W, method, size, level)[1])

    for form in (X, Graph.from_edges(*W.nonzero(), W[W.nonzero()])):
        with pytest.warns(NoClusterWarning) as caught:
            CoreClustering(backend=backend, **options).fit(form)
        assert len(caught) == 1
        largest, highest = re.findall(r"=([\d.]+) is the", str(caught[0].message))
        assert int(largest) == max(s for s in range(2, 31) if count(s, level))
        assert count(size, float(highest)) > 0
        assert count(size, float(highest) + 2e-6) == 0


def test_the_warning_says_when_nothing_works():
    with pytest.warns(NoClusterWarning, match="no size gives one.*no level gives one"):
        CoreClustering(min_cluster_size=3, min_coherence=0.9).fit(Graph.from_edges([0], [1], [0.5]))
