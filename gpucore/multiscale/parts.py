"""Contract groups of nodes to single nodes. Group -1 is left out, and so are self loops."""

from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.square import csr_arrays, read_only
from gpucore.multiscale.network import Labels, Network, sum_by_cluster
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.values.members import Clusters


def contract(network: Network, groups: Labels, n_groups: int) -> Network:
    """Return the network of groups, whose Q at a scale is the whole's less a constant."""
    strengths, sizes = sum_by_cluster(network.strengths, network.sizes, groups, n_groups)
    weights = contract_weights(network.weights, groups, n_groups)
    return network._replace(weights=weights, strengths=strengths, sizes=sizes)


def contract_weights(weights: Any, groups: Labels, n_groups: int) -> Any:
    """Return the sums of a symmetric matrix between groups, dense or CSR as it was."""
    members, starts = Clusters.of(groups)
    if not sparse.issparse(weights):
        return read_only(_dense_sums(weights, groups, members, starts))
    offsets = np.zeros(n_groups + 1, np.int64)
    columns, sums = np.empty(weights.nnz + 1, np.int32), np.empty(weights.nnz)
    _sparse_sums(*csr_arrays(weights), groups, members, starts, offsets, columns, sums)
    result = sparse.csr_array((n_groups, n_groups))  # the constructor would copy and convert
    result.indptr = offsets
    result.indices = columns[: offsets[-1]]
    result.data = sums[: offsets[-1]]
    return result


@jit
def _dense_sums(weights: Floats, groups: Labels, members: Ids, starts: Labels) -> Floats:
    """One triangle is mirrored, so that the symmetry is exact."""
    n_groups = len(starts) - 1
    sums, links = np.zeros((n_groups, n_groups)), np.empty(len(groups))
    for group in range(1, n_groups):
        for other in range(len(groups)):
            links[other] = 0.0
        for node in members[starts[group] : starts[group + 1]]:
            for other in range(len(groups)):
                links[other] += weights[node, other]
        for other in members[: starts[group]]:
            sums[group, groups[other]] += links[other]
        for earlier in range(group):
            sums[earlier, group] = sums[group, earlier]
    return sums


@jit
def _sparse_sums(
    offsets: Any, columns: Any, weights: Floats, groups: Labels, members: Ids, starts: Labels,
    new_offsets: Labels, new_columns: Any, sums: Floats,
) -> None:  # fmt: skip
    n_groups = len(starts) - 1
    slots = np.empty(len(groups), np.uint32)  # what is left out adds up in a spare slot
    for node in range(len(groups)):
        slots[node] = groups[node] if groups[node] >= 0 else n_groups
    links, count = np.zeros(n_groups + 1), np.uint64(0)
    for group in range(n_groups):
        first = count
        links[group] = links[n_groups] = np.nan  # never equal to 0, and so never listed
        for node in members[starts[group] : starts[group + 1]]:
            for edge in range(offsets[node], offsets[node + 1]):
                other = slots[columns[edge]]
                new_columns[count] = other
                count += np.uint64(links[other] == 0)
                links[other] += weights[edge]
        stop, count, links[group] = count, first, 0.0
        for index in range(first, stop):  # weights that cancel list a group twice, or in vain
            other = np.uint32(new_columns[index])
            new_columns[count], sums[count] = other, links[other]
            count += np.uint64(links[other] != 0)
            links[other] = 0.0
        new_offsets[group + 1] = count
