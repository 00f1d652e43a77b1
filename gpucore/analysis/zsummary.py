"""WGCNA's summary of a module's preservation, as its function `modulePreservation` defines it.

The method is that of Langfelder, Luo, Oldham and Horvath (2011), and the constants are WGCNA's.
"""

from typing import Any, NamedTuple

import numpy as np

from gpucore.analysis.density import BLOCK_VALUES, TIE, centred_unit, random_sets
from gpucore.runtime.dtypes import Floats

_DRAWS = 100
_MOST_MEMBERS = 1000  # a larger module is sampled
_POWER_STEPS = 20  # they find a leading component to 1% if the next has 0.8 of its variance


class _Networks(NamedTuple):
    """What the statistics need of some sets of variables. Each array has a row for each set."""

    correlations: Floats  # of each pair
    kme: Floats  # each member's correlation with the set's first principal component
    kim: Floats  # each member's summed adjacency to the others


def z_summary(first: Floats, rows: Any, pool: Any, signed: bool, rng: np.random.Generator) -> float:
    """Average the median Z of four statistics of density and that of three of connectivity.

    `first` holds the members' scores in the first cohort, and `pool[rows]` those in the second.
    """
    if len(rows) > _MOST_MEMBERS:
        kept = rng.choice(len(rows), _MOST_MEMBERS, replace=False)
        first, rows = first[kept], rows[kept]
    size = len(rows)
    reference = _networks(first[None].astype(np.float32), signed)
    seen = _statistics(reference, _networks(pool[None, rows], signed))[0]
    step, batches = max(1, BLOCK_VALUES // (size * max(size, pool.shape[1]))), []
    for start in range(0, _DRAWS, step):
        drawn = random_sets(pool, size, min(step, _DRAWS - start), rng)
        batches.append(_statistics(reference, _networks(drawn, signed)))
    null = np.vstack(batches)
    spread = null.std(axis=0, ddof=1)
    is_constant = spread <= TIE * np.abs(null).max(axis=0)
    z = np.ma.masked_array(seen - null.mean(axis=0), is_constant) / spread
    medians = np.ma.stack([np.ma.median(z[:4]), np.ma.median(z[4:])])
    return float(np.ma.filled(medians.mean(), np.nan))


def _networks(sets: Any, signed: bool) -> _Networks:
    size = sets.shape[1]
    r = sets @ sets.transpose(0, 2, 1)
    component = r[:, :, :1]
    for _ in range(_POWER_STEPS):
        component = r @ (component / np.linalg.norm(component, axis=1, keepdims=True))
    kme = component[:, :, 0] / np.sqrt(np.linalg.norm(component, axis=1))
    root = np.square((1 + r) / 2) if signed else r  # the adjacency is its sixth power
    adjacency = np.square(root * root * root)
    adjacency[:, range(size), range(size)] = 0
    return _Networks(r[:, np.tri(size, k=-1, dtype=np.bool_)], kme, adjacency.sum(axis=2))


def _statistics(reference: _Networks, found: _Networks) -> Floats:
    """Return sets by statistics, each up to a factor that a Z score ignores."""

    def correlation(ours: Floats, theirs: Floats) -> Floats:
        return centred_unit(theirs) @ centred_unit(ours)[0]

    columns = {
        "propVarExplained": np.sum(found.kme**2, axis=1),
        "meanSignAwareKME": np.abs(found.kme @ np.sign(reference.kme[0])),
        "meanSignAwareCorDat": found.correlations @ np.sign(reference.correlations[0]),
        "meanAdj": found.kim.sum(axis=1),
        "cor.kIM": correlation(reference.kim, found.kim),
        "cor.kME": np.abs(correlation(reference.kme, found.kme)),
        "cor.cor": correlation(reference.correlations, found.correlations),
    }
    return np.column_stack(list(columns.values())).astype(np.float64)
