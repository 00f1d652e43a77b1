"""Lay a forest out in the plane, in linear time and without crossings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from gpucore.types import Floats

_GROWTH = 0.4  # an edge that carries s nodes is s ** _GROWTH long, which leaves room for them


def forest_layout(links: sparse.csr_array, trees: NDArray[Any], aspect: float) -> Floats:
    """Return a point for each node, filling a box about `aspect` times as wide as it is high.

    `links` is a forest, and `trees` numbers its components from 0. Each tree grows from its
    centroid, and each branch gets a wedge in proportion to its nodes (the equal-angle layout).
    """
    tree_sizes = np.bincount(trees)
    _, _, sizes = _hang(links, np.unique(trees, return_index=True)[1])
    # The centroid is the smallest branch that holds over half of its tree.
    heavy = np.flatnonzero(2 * sizes > tree_sizes[trees])
    heavy = heavy[np.argsort(sizes[heavy], kind="stable")]
    order, parents, sizes = _hang(links, heavy[np.unique(trees[heavy], return_index=True)[1]])

    starts, used = [0] * len(trees), [0] * len(trees)
    counts = sizes.tolist()
    for node in order:
        parent = parents[node]
        starts[node] = starts[parent] + used[parent]
        used[parent] += counts[node]
    turns = (np.array(starts) + (sizes - 1) / 2) / np.maximum(tree_sizes[trees] - 1, 1)
    steps = (sizes**_GROWTH * np.exp(2j * np.pi * turns)).tolist()
    places = [0j] * len(trees)
    for node in order:
        places[node] = places[parents[node]] + steps[node]
    return _pack(np.array(places).view(np.float64).reshape(-1, 2), trees, aspect)


def _hang(links: sparse.csr_array, roots: NDArray[Any]) -> tuple[list[int], list[int], Any]:
    """Return the other nodes from the roots outwards, their parents, and every branch's size."""
    n_nodes, edges = links.shape[0], links.tocoo()
    ends = np.append(edges.row, np.full(len(roots), n_nodes)), np.append(edges.col, roots)
    joined = sparse.csr_array((np.ones(len(ends[0])), ends), shape=(n_nodes + 1, n_nodes + 1))
    order, parents = (part.tolist() for part in breadth_first_order(joined, n_nodes, False))
    order, sizes = order[1 + len(roots) :], [1] * n_nodes
    for node in reversed(order):
        sizes[parents[node]] += sizes[node]
    return order, parents, np.array(sizes)


def _pack(points: Floats, trees: NDArray[Any], aspect: float) -> Floats:
    """Move the trees apart: the tallest first, in columns of shelves as high as each row."""
    low, high = (np.full((trees.max() + 1, 2), start) for start in (np.inf, -np.inf))
    np.minimum.at(low, trees, points)
    np.maximum.at(high, trees, points)
    margin = 0.5 + 0.03 * (high - low).max(axis=1, keepdims=True)
    low, boxes = low - margin, high - low + 2 * margin
    order = np.argsort(-boxes[:, 1], kind="stable")
    least = max(np.sqrt(aspect * boxes.prod(axis=1).sum()), boxes[:, 0].max())
    trials = (_shelve(boxes, order, width) for width in least * np.linspace(1, 1.5, 11))
    corners = min(trials, key=lambda trial: ((trial + boxes).max(axis=0) / (aspect, 1)).max())
    return (points + (corners - low)[trees]) * (1, -1)


def _shelve(boxes: Floats, order: NDArray[Any], width: float) -> Floats:
    """Place boxes of falling height in rows; within a row, low ones stack in columns."""
    corners = np.empty_like(boxes)
    top = bottom = left = right = y = 0.0
    for box, (wide, tall) in zip(order.tolist(), boxes[order].tolist(), strict=True):
        if y + tall > bottom or left + wide > width:
            left, y = right, top
        if left + wide > width or bottom == 0:
            top, bottom, left, right, y = bottom, bottom + tall, 0.0, 0.0, bottom
        corners[box] = left, y
        right, y = max(right, left + wide), y + tall
    return corners
