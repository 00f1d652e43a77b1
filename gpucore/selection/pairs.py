"""List the pairs of nodes whose weight reaches a level, in bounded batches on the host."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.interface import Similarity, Sweep
from gpucore.core.forest import pair_weights, with_floor
from gpucore.data.inputs.parameters import check_number
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.messages import Parameter
from gpucore.runtime.progress import Advance
from gpucore.values.graphs import Edges


class Pairs(NamedTuple):
    """Pairs of nodes whose ends, unlike those of `Edges`, come in an order of the caller's."""

    first: Ids
    second: Ids
    weight: Floats

    @classmethod
    def join(cls, batches: list["Pairs"]) -> "Pairs":
        return cls(*Edges.join([Edges.empty(), *(Edges(*batch) for batch in batches)]))

    def take(self, index: np.ndarray) -> "Pairs":
        return Pairs(self.first[index], self.second[index], self.weight[index])


def check_threshold(threshold: Any) -> None:
    """Require a similarity that some pairs can reach, and that unrelated ones do not."""
    check_number("threshold", threshold)
    if not 0 < threshold <= 1:
        raise ParameterError(
            Parameter("threshold"), f" must be above 0 and at most 1, got {threshold!r}."
        )


def pairs_among(weights: Similarity, nodes: Ids, level: float, advance: Advance) -> Iterator[Pairs]:
    """Yield the pairs of `nodes` that reach `level`. `first` is the end that comes earlier."""
    if len(nodes) > 1:
        yield from _swept(weights, nodes, None, 0, level, advance)


def pairs_between(
    weights: Similarity, first: Ids, second: Ids, level: float, advance: Advance
) -> Iterator[Pairs]:
    """Yield the pairs that reach `level` between two lists that share no node."""
    if len(first) and len(second):
        nodes, rows = np.concatenate([first, second]), np.arange(len(first), dtype=np.int32)
        yield from _swept(weights, nodes, rows, len(first), level, advance)


def _swept(
    weights: Similarity, nodes: Ids, rows: Ids | None, start: int, level: float, advance: Advance
) -> Iterator[Pairs]:
    position = np.empty(weights.n_nodes, np.int32)
    position[nodes] = np.arange(len(nodes))
    same_bar, floor = np.zeros(len(nodes) - 1, np.int32), with_floor(Edges.empty(), level)
    sweep = Sweep(nodes, same_bar, floor, rows, start, len(nodes))
    for edges in weights.candidates(sweep, advance):
        if edges.size:
            u, v, weight = weights.backend.fetch(*edges)
            is_in_order = position[u] < position[v]
            yield Pairs(np.where(is_in_order, u, v), np.where(is_in_order, v, u), weight)


def estimated_count(weights: Similarity, first: Ids, second: Ids, level: float) -> float:
    """Estimate how many of the pairs between two lists reach `level`, from a draw of pairs.

    It weighs one pair for every four nodes listed. The draws are independent, so the estimate errs
    by a few pairs for each node however the similar pairs are arranged. No node pairs with itself.
    """
    rng, n_draws = np.random.default_rng(0), (len(first) + len(second)) // 4
    if not (len(first) and len(second) and n_draws):
        return 0.0
    u, v = rng.choice(first, n_draws), rng.choice(second, n_draws)
    is_similar = (pair_weights(weights, u, v) >= level) & (u != v)
    return float(is_similar.mean()) * len(first) * len(second)
