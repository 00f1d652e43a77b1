"""Each step of CoreModules against its definition."""

import numpy as np
import pytest

from gpucore import maximum_spanning_forest
from gpucore.modules.cores import find_cores
from tests import oracle, samples


def plain_cores(edges, n_nodes, size, level):
    groups, met, tight, cores = {node: {node} for node in range(n_nodes)}, set(), set(), set()
    for u, v, weight in edges:
        a, b = groups[u], groups[v]
        if min(len(a), len(b)) >= size and (a | b) & (tight | met):
            cores |= {frozenset(group) for group in (a, b) if not group & met and group & tight}
            met |= a | b
        groups |= dict.fromkeys(a | b, a | b)
        if len(a | b) >= size and weight >= level:
            tight |= a | b
    return cores | {frozenset(g) for g in groups.values() if g & tight and not g & met}


@pytest.mark.parametrize("kind", samples.KINDS)
@pytest.mark.parametrize(("size", "level"), [(2, 0.0), (4, 0.7), (9, 0.5), (49, 0.0)])
def test_cores(kind, size, level):
    X = samples.data(kind, size)
    forest = maximum_spanning_forest(X, signed=True)
    labels = find_cores(forest.edges, X.shape[1], size, np.array([level])).labels
    found = {frozenset(np.flatnonzero(labels == k).tolist()) for k in range(labels.max() + 1)}
    assert found == plain_cores(oracle.edge_list(forest), X.shape[1], size, level)
