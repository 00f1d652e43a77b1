"""What every method does with labels: list each cluster's members, and number clusters anew."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpucore.runtime.dtypes import Floats, Ids, Integers, Offsets
from gpucore.runtime.jit import jit


class Clusters(NamedTuple):
    """Cluster c is `members[offsets[c]:offsets[c + 1]]`, in ascending order."""

    members: Ids
    offsets: Offsets

    @classmethod
    def of(cls, labels: Integers) -> "Clusters":
        """Group the nodes by their labels, which count from 0; -1 is in no cluster."""
        ids = np.asarray(labels, np.int32)
        offsets = np.zeros(ids.max(initial=-1) + 2, np.int64)
        _count_members(ids, offsets)
        np.cumsum(offsets, out=offsets)
        members = np.empty(offsets[-1], np.int32)
        _fill_members(ids, offsets.copy(), members)
        return cls(members, offsets)

    @property
    def sizes(self) -> Offsets:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Ids:
        """The cluster of each of `members`."""
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), self.sizes)

    def take(self, is_kept: Any) -> "Clusters":
        """Keep the marked clusters."""
        offsets = np.append(0, np.cumsum(self.sizes[is_kept]))
        return Clusters(self.members[np.repeat(is_kept, self.sizes)], offsets)

    def lists(self) -> list[Ids]:
        """Return the members of each cluster."""
        return [self.members[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def batches(self, cost: Offsets, limit: int) -> Iterator[tuple[slice, slice, "Clusters"]]:
        """Yield each of the `runs_within` the limit: its clusters, its members, and itself."""
        for run in runs_within(cost, limit):
            offsets = self.offsets[run.start : run.stop + 1]
            places = slice(offsets[0], offsets[-1])
            yield run, places, Clusters(self.members[places], offsets - offsets[0])

    def totals(self, figures: Floats) -> Floats:
        """Add up in each cluster a figure of its members. No cluster may be empty."""
        return np.add.reduceat(figures, self.offsets[:-1])

    def normalised(self, figures: Floats) -> Floats:
        """Scale the members' figures to a length of 1 in each cluster, unless they are all 0."""
        lengths = np.sqrt(self.totals(figures**2))
        return figures / np.repeat(np.where(lengths > 0, lengths, 1.0), self.sizes)


def runs_within(cost: Offsets, limit: int) -> Iterator[slice]:
    """Yield runs of items whose costs add up to at most `limit`, or a costlier one alone."""
    total = np.append(0, np.cumsum(cost))
    start = 0
    while start < len(cost):
        stop = max(start + 1, int(np.searchsorted(total, total[start] + limit, side="right")) - 1)
        yield slice(start, stop)
        start = stop


def cluster_sizes(labels: Ids) -> Offsets:
    """Count each cluster's members; -1 is in no cluster."""
    return np.bincount(labels + 1)[1:]


def new_numbers(kept: Any, count: int) -> Ids:
    """Return the table that numbers the `kept` ones of `count` labels; others and -1 read -1."""
    numbers = np.full(count + 1, -1, np.int32)
    numbers[kept] = np.arange(len(kept))
    return numbers


def only(labels: Ids, kept: Integers) -> Ids:
    """Number the `kept` labels in the order given, and drop the others."""
    return new_numbers(kept, labels.max(initial=-1) + 1)[labels]


def relabelled(labels: Ids, numbers: Ids) -> Ids:
    """Replace each label by its entry in `numbers`; -1 stays."""
    return np.append(numbers, -1).astype(np.int32)[labels]


@jit
def _count_members(labels: Ids, counts: Offsets) -> None:
    for label in labels:
        if label >= 0:
            counts[label + 1] += 1


@jit
def _fill_members(labels: Ids, cursors: Offsets, members: Ids) -> None:
    for node, label in enumerate(labels):
        if label >= 0:
            members[cursors[label]] = node
            cursors[label] += 1
