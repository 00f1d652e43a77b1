"""Modularity and its bounds, for a matrix of weights."""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.parameters import check_number
from gpucore.exceptions import ParameterError
from gpucore.multiscale.bounds import find_bounds
from gpucore.multiscale.network import Labels, as_network
from gpucore.pairwise.reading import as_weights, item_order
from gpucore.runtime.threads import thread_count


def modularity(W: Any, labels: Any, resistance: float = 0, resolution: float = 1) -> float:
    """Return the modularity of a partition of a signed, directed, weighted graph.

    With W = P − M split by sign, row sums p and m, column sums p' and m', and totals T⁺ and T⁻,

        Q = Σ [W_ij − γ (p_i p'_j / T⁺ − m_i m'_j / T⁻)] / (T⁺ + T⁻)

    over the ordered pairs within clusters, i = j included. A term whose total is 0 is left out.

    Parameters
    ----------
    W : array, frame or sparse matrix of shape (N, N), or Graph
        `W[i, j]` is the weight from i to j. A self loop counts once. Some weight must not be 0.
    labels : sequence of length N
        Equal values share a cluster, -1 like any other. A Series is matched to the nodes by name
        if both have names.
    resistance : float, default=0
        r, in the units of W. It is added to P's diagonal if positive, and |r| to M's if negative,
        without cancelling against the self loops of W.
    resolution : float, default=1
        γ, the weight of the null model.

    Examples
    --------
    >>> modularity([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]], [0, 0, 1, 1])
    0.5
    """
    check_number("resistance", resistance)
    check_number("resolution", resolution)
    table = as_weights(W, "modularity", 1, keep_sparse=True)
    codes = _label_codes(labels, table.values.shape[0], table.samples)
    network = as_network(table.values, thread_count(-1))
    return network.modularity(network.tally(codes), resistance, resolution)


def resistance_bounds(W: Any) -> tuple[float, float]:
    """Return (r_min, r_max), between which lie all the scales of AFG modularity.

    From r_max >= 0 upwards no two nodes gain by sharing a cluster, so singletons are optimal. From
    r_min <= 0 downwards no two gain by parting, so one cluster is; it usually stays optimal some
    way above r_min. A bound other than 0 is tight for its condition. W is as in `modularity`.

    Examples
    --------
    >>> [round(r, 3) for r in resistance_bounds([[0, 1, 0], [1, 0, 1], [0, 1, 0]])]
    [-0.75, 1.414]
    """
    n_threads = thread_count(-1)
    network = as_network(as_weights(W, "resistance_bounds", 1, keep_sparse=True).values, n_threads)
    return find_bounds(network, n_threads)


def _label_codes(labels: Any, n_nodes: int, names: pd.Index | None) -> Labels:
    labels = to_host(labels)
    if np.shape(labels) != (n_nodes,):
        raise ParameterError(
            f"labels must hold one value for each of {n_nodes} nodes, got shape {np.shape(labels)}."
        )
    labels = pd.Series(labels)
    if not isinstance(labels.index, pd.RangeIndex) or labels.index.step != 1:
        labels = labels.iloc[item_order(names, labels.index, "labels")]
    codes = pd.factorize(labels)[0]
    if codes.min() < 0:
        raise ParameterError(f"The label of node {codes.argmin()} is missing.")
    return codes.astype(np.int64)
