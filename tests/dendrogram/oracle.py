"""The multidendrogram by its definition, in rational arithmetic."""

import math
from decimal import Decimal
from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

LINK = {"complete": max, "single": min, "average": lambda values: sum(values) / len(values)}


def round_half_up(value, digits):
    if digits is None:
        digits = 11 - Decimal(float(value)).adjusted()
    unit = Fraction(10) ** -digits
    return float(math.floor(value / unit + Fraction(1, 2) + Fraction(1, 10**9)) * unit)


def plain_nodes(distances, linkage, digits):
    """Map each node's set of items to its height and range."""
    exact = [[Fraction(value) for value in row] for row in distances.tolist()]
    clusters, nodes = [frozenset([i]) for i in range(len(exact))], {}
    while len(clusters) > 1:
        between = np.full((len(clusters), len(clusters)), np.nan)
        for a, b in combinations(range(len(clusters)), 2):
            value = LINK[linkage]([exact[i][j] for i in clusters[a] for j in clusters[b]])
            between[a, b] = round_half_up(value, digits)
        height = np.nanmin(between)
        count, labels = connected_components(between == height, directed=False)
        groups = [np.flatnonzero(labels == label) for label in range(count)]
        clusters = [frozenset().union(*(clusters[a] for a in group)) for group in groups]
        for cluster, group in zip(clusters, groups, strict=True):
            if len(group) > 1:
                nodes[cluster] = (height, np.nanmax(between[np.ix_(group, group)]) - height)
    return nodes


def nodes_of(model, names=None):
    """The same map for a fitted model, with item i called `names[i]`."""
    n_items = len(model.labels_)
    sets = [frozenset([name]) for name in (range(n_items) if names is None else names)]
    for children in model.children_:
        sets.append(frozenset().union(*(sets[child] for child in children)))
    return dict(zip(sets[n_items:], zip(model.heights_, model.ranges_, strict=True), strict=True))
