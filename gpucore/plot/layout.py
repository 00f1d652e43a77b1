"""Lay a forest out in the plane, in about linear time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, laplacian
from scipy.sparse.linalg import splu

from gpucore.runtime.dtypes import Floats

_GROWTH = 0.4  # an edge that carries s nodes is s ** _GROWTH long, which leaves room for them
_STEPS = 60
_MAX_CELLS = 60_000


def forest_layout(links: sparse.csr_array, room: Floats, aspect: float) -> Floats:
    """Return a point for each node, in a box `aspect` times as wide as it is high.

    `links` is a forest with each edge once. Nodes claim space in proportion to `room`.
    """
    trees = connected_components(links, directed=False)[1]
    return _relax(_pack(_fan_out(links, trees), trees, aspect), links, room, aspect)


def _fan_out(links: sparse.csr_array, trees: NDArray[Any]) -> Floats:
    """Grow each tree from its centroid, with a wedge for each branch, so that no edges cross."""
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
    return np.array(places).view(np.float64).reshape(-1, 2)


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


def _relax(points: Floats, links: sparse.csr_array, room: Floats, aspect: float) -> Floats:
    """Let the nodes repel each other like charges while the edges pull like springs.

    The repulsion is solved on a grid, by cosine transforms, in place of pair by pair. The springs
    take an implicit step, which on a forest costs linear time and moves whole branches at once.
    """
    cells = np.clip(4 * len(points), 4000, _MAX_CELLS)
    shape = np.array([fft.next_fast_len(int(np.sqrt(cells * a)) + 2) for a in (aspect, 1 / aspect)])
    waves = np.add.outer(*((np.pi * np.arange(side) / side) ** 2 for side in shape))
    waves[0, 0] = np.inf
    kernel = np.exp(-waves / 2) / waves  # blurred by a cell, which hides the grid
    stiffness = np.clip(len(points) / 2000, 0.25, 1.0)  # stiff edges would crumple a small tree
    springs = stiffness * laplacian(links + links.T) + sparse.eye_array(len(points))
    solve = splu(sparse.csc_array(springs), permc_spec="MMD_AT_PLUS_A").solve
    charges = room * shape.prod() / room.sum()
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    points = (0.1 + 0.8 * points) * (shape - 1)
    for _ in range(_STEPS):
        nearest = np.ravel_multi_index(tuple(points.round().astype(np.intp).T), shape)
        density = np.bincount(nearest, charges, shape.prod()).reshape(shape)
        slopes = np.gradient(fft.idctn(fft.dctn(density) * kernel))
        push = -np.stack([slope.ravel()[nearest] for slope in slopes], axis=1)
        points = solve(points + 0.5 * push).clip(0, shape - 1)
    return points
