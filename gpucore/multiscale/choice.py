"""Weigh the plateaus of a scan, to choose the one that gives the labels.

A long plateau is evidence of structure only if its clusters are groups. At fine scales the
resistance parts single nodes and pairs from their groups. Each step then hangs on one link, so
those plateaus last long, and they mean nothing.
"""

from collections.abc import Sequence

import numpy as np

from gpucore.multiscale.network import Network
from gpucore.multiscale.scan import Plateau
from gpucore.runtime.dtypes import Floats

_LEAST_GROUP = 3  # a pair is one link, and any link can last longer than its neighbours
_STRAY_SHARE = 0.01  # a large network always has a few nodes that hang by one weak link
_NO_GAIN = 1e-9  # a modularity below this is rounding


def evidence(
    network: Network,
    plateaus: Sequence[Plateau],
    persistence: Floats,
    bounds: tuple[float, float] | None,
) -> Floats:
    """Weigh each plateau's length by its plain modularity: how far its partition beats chance.

    A plateau counts for nothing if it leaves more items outside of groups than the partition of
    the highest plain modularity does.
    """
    tallies = [plateau.partition.tally for plateau in plateaus]
    plain = np.array([network.modularity(tally, 0, 1) for tally in tallies])
    sizes = [np.bincount(plateau.partition.labels) for plateau in plateaus]
    strays = np.array([size[size < _LEAST_GROUP].sum() for size in sizes])
    most_strays = strays[plain.argmax()] + _STRAY_SHARE * network.n_items
    has_groups = (plain > _NO_GAIN) & (strays <= most_strays)
    lengths = persistence + _hidden_by_hubs(network, plateaus, bounds)
    return np.where(has_groups, lengths, 0.0) * plain


def _hidden_by_hubs(
    network: Network, plateaus: Sequence[Plateau], bounds: tuple[float, float] | None
) -> Floats:
    """Return what each plateau gains if a positive r is measured against the mean strength.

    The two largest hubs can set r_min far below minus that strength. Then ln(r − r_min) hardly
    moves over the scales at which the groups of ordinary nodes part.
    """
    strength = network.total / network.n_items
    if bounds is None or strength >= -bounds[0]:
        return np.zeros(len(plateaus))
    r_min, r_max = bounds
    ends = np.clip([(plateau.start, plateau.stop) for plateau in plateaus], 0, r_max)
    return np.diff(np.log1p(ends / strength) - np.log1p(ends / -r_min))[:, 0]
