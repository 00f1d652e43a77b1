"""Sampled cores: guess a few items that share a clique, and let the others vote themselves in."""

import math
from functools import partial
from typing import Any

import numpy as np

from gpucore.cast.affinity import Items, Labels
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import stream

_N_TRIES = 10
_MIN_ITEMS_FOR_THREADS = 1500


def sampled_cores(
    similarity: Floats,
    threshold: float,
    tolerance: float,
    random: np.random.Generator,
    n_threads: int,
) -> Labels:
    """Freeze, while items remain, the best of up to ten cores grown from a random sample."""
    n_items = len(similarity)
    sample_size = max(1, math.ceil(40 * math.log(n_items)))
    n_neighbours = math.ceil(2 * math.log(n_items))
    # A core at most doubles in a round, and must have time to reach all items and to settle.
    n_rounds = max(10, (n_items // (n_neighbours + 1)).bit_length() + 3)
    labels, free = np.empty(n_items, np.int64), np.arange(n_items, dtype=np.uint32)
    label = 0
    while len(free):
        sample = random.permutation(len(free))[:sample_size]
        likeness = _likeness(similarity, threshold, free[sample])
        np.fill_diagonal(likeness, np.inf)
        starts = sample[np.argsort(-likeness, kind="stable")[:, : n_neighbours + 1]]
        grow = partial(_grow, similarity, threshold, tolerance, free, n_rounds)
        workers = n_threads if len(free) >= _MIN_ITEMS_FOR_THREADS else 1
        score, core = max(stream(grow, np.ascontiguousarray(starts), workers), key=lambda c: c[0])
        if score <= 0:  # no core holds together, so one item stands alone until the polish
            core = sample[:1]
        labels[free[core]] = label
        label, free = label + 1, np.delete(free, core)
    return labels


def merge_pieces(excess: Floats, tolerance: float, labels: Labels) -> bool:
    """Join pairs of clusters with a positive sum of S - t between them; tell whether any joined.

    Cores can cut a noisy clique into pieces that no move of one item repairs. `excess` is as the
    polish leaves it, so each cluster joins at most one other, the best that is still untouched.
    """
    target, is_free = np.arange(len(excess)), np.bincount(labels, minlength=len(excess)) > 0
    for label in range(len(excess)):
        if is_free[label]:
            is_free[label] = False
            between = np.bincount(labels, excess[label], len(excess)) * is_free
            if between[other := between.argmax()] > tolerance:
                target[other], is_free[other] = label, False
    merged = target[labels]
    changed, labels[:] = (merged != labels).any(), merged
    return bool(changed)


@jit
def _likeness(similarity: Floats, threshold: float, sample: Items) -> Floats:
    """Give the first rows of Z @ Z, where Z is S - t within the sample."""
    likeness = np.zeros((min(_N_TRIES, len(sample)), len(sample)))
    centred = np.empty(len(sample))
    for middle in sample:
        for index in range(len(sample)):
            centred[index] = similarity[middle, sample[index]] - threshold
        for seed in range(len(likeness)):
            weight = centred[seed]
            for index in range(len(sample)):
                likeness[seed, index] += weight * centred[index]
    return likeness


@jit
def _grow(
    similarity: Floats,
    threshold: float,
    tolerance: float,
    free: Items,
    n_rounds: int,
    start: Labels,
) -> tuple[float, Labels]:
    """Refine a core of positions in `free`; return the sum of S - t within it, and the core."""
    excess = np.zeros(len(free))
    inside, wanted = np.zeros(len(free), np.int64), np.zeros(len(free), np.int64)
    core, size = np.empty(len(free), np.int64), len(start)
    for index in range(size):
        core[index] = start[index]
    for step in range(n_rounds + 1):
        for index in core[:size]:
            wanted[index] = 1
        changed = False
        for index in range(len(free)):
            sign = wanted[index] - inside[index]
            inside[index], wanted[index] = wanted[index], 0
            if sign:
                changed, row = True, similarity[free[index]]
                for other in range(len(free)):
                    excess[other] += sign * (row[free[other]] - threshold)
        if not changed or not size or step == n_rounds:
            break
        size = _strongest(excess, tolerance, 2 * size, core)
    score = 0.0
    for index in core[:size]:
        score += excess[index]
    return score, core[:size]


@jit
def _strongest(excess: Floats, floor: float, limit: int, out: Labels) -> int:
    """List and count up to `limit` positions above `floor`: the highest, and first of equals."""
    count = 0
    for index in range(len(excess)):
        out[count] = index
        count += excess[index] > floor
    if count <= limit:
        return count
    # A heap with the weakest on top, of the best so far.
    for top in range(limit // 2 - 1, -1, -1):
        _sift(excess, out, limit, top)
    root: Any = np.int64(0)  # a literal would compile `_sift` a second time
    for index in out[limit:count]:
        if excess[index] > excess[out[root]]:
            out[root] = index
            _sift(excess, out, limit, root)
    return limit


@jit
def _sift(excess: Floats, heap: Labels, size: int, parent: int) -> None:
    while True:
        weakest = parent
        for child in range(2 * parent + 1, min(2 * parent + 3, size)):
            a, b = heap[child], heap[weakest]
            if excess[a] < excess[b] or (excess[a] == excess[b] and a > b):
                weakest = child
        if weakest == parent:
            return
        heap[parent], heap[weakest] = heap[weakest], heap[parent]
        parent = weakest
