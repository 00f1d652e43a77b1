"""Generators of data with a known answer. `random_state` is a seed or a NumPy Generator."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gpucore.data.inputs.lengths import lengths_to_weights
from gpucore.data.inputs.parameters import check_choice, check_integer, check_number, generator
from gpucore.data.inputs.tables import MAX_NODES
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.memory import require_memory

Seed = int | np.random.Generator | None

_SMALLEST_MODULE, _LARGEST_MODULE = 30, 300
_ROADS_KEPT = 0.605


class Simulation(NamedTuple):
    """Samples by variables, each variable's group, and the column of each group's hub."""

    X: Floats
    labels: Ids
    hubs: Ids


class Modules(NamedTuple):
    """Samples by variables, and each variable's module (-1 for noise)."""

    X: Floats
    labels: Ids


class Roads(NamedTuple):
    """The arguments of `Graph.from_edges`."""

    u: Ids
    v: Ids
    weight: Floats
    n_nodes: int


class Cliques(NamedTuple):
    """A symmetric matrix of 0 and 1 with diagonal 1, and each node's clique."""

    adjacency: Floats
    labels: Ids


def make_simulation(
    sizes: Iterable[int] = (20, 20),
    n_samples: int = 100,
    alpha: float = 0.5,
    random_state: Seed = 0,
) -> Simulation:
    """Simulate groups of variables around hubs, as in Champion et al. (2021).

    A group of s adjacent columns starts with its N(0, 1) hub. Member j = 2..s is
    hub + sqrt(1 / r² - 1) α ε, with r = 1 - j / (2s) and ε ~ N(0, 1), so at α = 1 its correlation
    with the hub is r.
    """
    counts = _checked_sizes(sizes)
    check_number("alpha", alpha, 0)
    shape = _checked_shape(n_samples, sum(counts))
    X = generator(random_state).standard_normal(shape)
    hubs = np.cumsum([0, *counts[:-1]], dtype=np.int32)
    for hub, size in zip(hubs, counts, strict=True):
        correlation = 1 - np.arange(2, size + 1) / (2 * size)
        members = X[:, hub + 1 : hub + size]
        members *= alpha * np.sqrt(correlation**-2 - 1)
        members += X[:, [hub]]
    return Simulation(X, _group_labels(counts), hubs)


def make_modules(n_samples: int, n_variables: int, random_state: Seed = 0) -> Modules:
    """Make unit-variance columns in shuffled order: half in modules, half independent noise.

    A module has 30 to 300 members, whose correlation with its hidden factor falls evenly from 0.95
    to 0.5. Below 60 variables there is one smaller module. Memory beyond X is O(n_variables).
    """
    n_samples, n_variables = _checked_shape(n_samples, n_variables)
    rng = generator(random_state)
    sizes = _module_sizes(n_variables // 2, rng)
    labels, loadings = np.full(n_variables, -1, np.int32), np.zeros(n_variables)
    members = np.split(rng.permutation(n_variables), np.cumsum(sizes, dtype=int))[:-1]
    for module, columns in enumerate(members):
        labels[columns], loadings[columns] = module, np.linspace(0.95, 0.5, len(columns))
    spreads = np.sqrt(1 - loadings**2)
    X = np.empty((n_samples, n_variables))
    for row in X:
        factors = rng.standard_normal(len(sizes) + 1)  # label -1 takes the last, with loading 0
        rng.standard_normal(out=row)
        row *= spreads
        row += loadings * factors[labels]
    return Modules(X, labels)


def make_roads(side: int, random_state: Seed = 0) -> Roads:
    """Make a synthetic road network: a side x side grid that keeps 60.5% of its edges.

    Node `row * side + column` is a crossing. Lengths are round(lognormal(7.3, 1)), weighted as
    `read_dimacs` does by default. side=4900 has the size of the US road graph. Memory beyond the
    result is O(side).
    """
    side = check_integer("side", side, 1)
    if side > math.isqrt(MAX_NODES):
        raise ParameterError(f"side={side:,} gives {side**2:,} nodes; the limit is {MAX_NODES:,}.")
    require_memory(16 * 2 * _ROADS_KEPT * side**2, f"A grid of side {side:,}")
    rng = generator(random_state)
    # In a row, slot 2c is the edge from column c to the right, and 2c + 1 the one downwards.
    across = np.arange(0, 2 * side - 2, 2)
    slots = [np.union1d(across, np.arange(1, 2 * side, 2))] * (side - 1) + [across]
    counts = rng.binomial([len(row) for row in slots], _ROADS_KEPT)
    u, v, lengths = (np.empty(counts.sum(), dtype) for dtype in (np.int32, np.int32, np.float64))
    for row, (count, stop) in enumerate(zip(counts, counts.cumsum(), strict=True)):
        kept = np.sort(rng.choice(slots[row], count, replace=False, shuffle=False))
        part = slice(stop - count, stop)
        u[part] = row * side + (kept >> 1)
        v[part] = u[part] + np.where(kept & 1, side, 1)
        lengths[part] = rng.lognormal(7.3, 1, count).round()
    return Roads(u, v, lengths_to_weights(lengths, 4000), side**2)


def make_noise(kind: str, n_samples: int, n_variables: int, random_state: Seed = 0) -> Floats:
    """Make a dense matrix of independent values, in which any cluster is a false alarm.

    `kind` is "gaussian", "lognormal" (the exponential of that), "counts" (Poisson with mean 0.3,
    so 74% zeros) or "binary" (a fair coin).
    """
    rng = generator(random_state)
    draws: dict[str, Callable[[tuple[int, int]], object]] = {
        "gaussian": rng.standard_normal,
        "lognormal": lambda size: rng.lognormal(size=size),
        "counts": lambda size: rng.poisson(0.3, size),
        "binary": lambda size: rng.integers(2, size=size),
    }
    check_choice("kind", kind, draws)
    return np.asarray(draws[kind](_checked_shape(n_samples, n_variables)), np.float64)


def make_corrupted_cliques(sizes: Iterable[int], alpha: float, random_state: Seed = 0) -> Cliques:
    """Make disjoint cliques, shuffle the nodes, and flip each pair with probability `alpha`.

    This is the model of Ben-Dor, Shamir and Yakhini (1999); recovery needs `alpha` below 0.5.
    """
    counts = _checked_sizes(sizes)
    check_number("alpha", alpha, 0)
    if alpha > 1:
        raise ParameterError(f"alpha must be a probability from 0 to 1, got {alpha!r}.")
    n_nodes = sum(counts)
    _checked_shape(n_nodes, n_nodes)
    rng = generator(random_state)
    labels = rng.permutation(_group_labels(counts))
    adjacency = np.eye(n_nodes)
    for node in range(1, n_nodes):
        linked = (labels[:node] == labels[node]) ^ (rng.random(node) < alpha)
        adjacency[node, :node] = adjacency[:node, node] = linked
    return Cliques(adjacency, labels)


def _module_sizes(total: int, rng: np.random.Generator) -> list[int]:
    sizes = []
    while total > _LARGEST_MODULE:
        largest = min(_LARGEST_MODULE, total - _SMALLEST_MODULE)  # leave enough for one more
        sizes.append(int(rng.integers(_SMALLEST_MODULE, largest, endpoint=True)))
        total -= sizes[-1]
    return [*sizes, total]


def _group_labels(sizes: list[int]) -> Ids:
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def _checked_sizes(sizes: Iterable[int]) -> list[int]:
    counts = list(sizes) if isinstance(sizes, Iterable) else []
    if not counts:
        raise ParameterError(f"sizes must list the size of each group, got {sizes!r}.")
    return [check_integer("Each of sizes", count, 1) for count in counts]


def _checked_shape(n_samples: int, n_variables: int) -> tuple[int, int]:
    n_samples = check_integer("n_samples", n_samples, 1)
    n_variables = check_integer("n_variables", n_variables, 1)
    require_memory(8.0 * n_samples * n_variables, f"A {n_samples:,} x {n_variables:,} matrix")
    return n_samples, n_variables
