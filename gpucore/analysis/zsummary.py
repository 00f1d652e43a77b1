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
    standardised: list[Floats]  # those three, with rows whose products are correlations


def z_summaries(
    modules: list[tuple[Floats, Any]], pool: Any, signed: bool, rng: np.random.Generator
) -> list[float]:
    """Return the summaries of modules of one size, which share their random sets.

    Each is given as its members' scores in the first cohort, and their rows in `pool`, the second.
    """
    references, seen = [], []
    for first, rows in modules:
        if len(rows) > _MOST_MEMBERS:
            kept = rng.choice(len(rows), _MOST_MEMBERS, replace=False)
            first, rows = first[kept], rows[kept]
        references.append(_networks(first[None].astype(np.float32), signed))
        seen.append(_statistics(references[-1], _networks(pool[None, rows], signed))[0])
    size = len(rows)
    step, batches = max(1, BLOCK_VALUES // (size * max(size, pool.shape[1]))), []
    for start in range(0, _DRAWS, step):
        drawn = _networks(random_sets(pool, size, min(step, _DRAWS - start), rng), signed)
        batches.append([_statistics(reference, drawn) for reference in references])
    return list(map(_summary, seen, np.concatenate(batches, axis=1)))


def _summary(seen: Floats, null: Floats) -> float:
    """Average the median Z of four statistics of density and that of three of connectivity."""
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
    pairs = r.reshape(len(r), -1).take(np.flatnonzero(np.tri(size, k=-1, dtype=np.bool_)), axis=1)
    kim = adjacency.sum(axis=2)
    return _Networks(pairs, kme, kim, [centred_unit(each) for each in (pairs, kme, kim)])


def _statistics(reference: _Networks, found: _Networks) -> Floats:
    """Return sets by statistics, each up to a factor that a Z score ignores."""
    pairs = zip(reference.standardised, found.standardised, strict=True)
    of_correlations, of_kme, of_kim = (theirs @ ours[0] for ours, theirs in pairs)
    columns = {
        "propVarExplained": np.sum(found.kme**2, axis=1),
        "meanSignAwareKME": np.abs(found.kme @ np.sign(reference.kme[0])),
        "meanSignAwareCorDat": found.correlations @ np.sign(reference.correlations[0]),
        "meanAdj": found.kim.sum(axis=1),
        "cor.kIM": of_kim,
        "cor.kME": np.abs(of_kme),
        "cor.cor": of_correlations,
    }
    return np.column_stack(list(columns.values())).astype(np.float64)
