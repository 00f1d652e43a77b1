"""A module's density and connectivity in a second cohort, and their tests.

Scores have a row of length 1 for each variable, so that the product of two is their correlation.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from gpucore.analysis.multiple_testing import adjusted
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.progress import progress
from gpucore.runtime.threads import serial_blas

BLOCK_VALUES = 1 << 21  # of random sets that are held at once
TIE = 1e-5  # the permutations are in float32, and a draw of the same members must count
_ENOUGH = 10  # draws that reach a module give its p-value to within about a third
_CLEAR = 0.01  # an adjusted p-value that needs no more draws, being well under the usual 0.05
# A module was chosen for being dense in the first cohort, so it is a little less so in any other.
_KEPT = 0.75


class Module(NamedTuple):
    """The members that both cohorts have."""

    rows: Any  # of the pool, which holds the second cohort's scores
    signs: Any  # that they have in the first cohort
    degrees: Any  # in the first cohort, centred and of length 1


def statistics(sets: Any, module: Module) -> Floats:
    """Return density and connectivity, for scores that are sets by members by samples."""
    found = degrees(sets, module.signs)
    density = found.mean(axis=1) / (sets.shape[1] - 1)
    return np.column_stack([density, centred_unit(found) @ module.degrees])


def degrees(sets: Any, signs: Any) -> Floats:
    """Sum each member's correlations with the others through the sum of all, in linear time."""
    totals = signs @ sets
    return (sets @ totals[:, :, None])[:, :, 0] * signs - 1.0


def centred_unit(rows: Floats) -> Floats:
    """Centre rows and scale them to length 1; a row that is level to rounding becomes 0."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.where(lengths > TIE, lengths, np.inf)


def random_sets(pool: Any, size: int, count: int, rng: np.random.Generator) -> Any:
    """Return the scores of `count` sets of variables, each drawn without replacement."""
    return pool[np.array([rng.choice(len(pool), size, replace=False) for _ in range(count)])]


def permutation_tests(
    pool: Any, modules: list[Module], count: int, adjust: str, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return Z scores and p-values, as modules by density and connectivity.

    No p-value is below 1 / (draws + 1), which adjusting for many modules would push above 0.05.
    So draws go on for a module that few of them reach, until its result is clear.
    """
    seen = np.array([statistics(pool[None, module.rows], module) for module in modules])
    null = _null(pool, modules, count, rng)
    spread = null.std(axis=1, ddof=1)
    z = (seen[:, 0] - null.mean(axis=1)) / np.where(spread > TIE, spread, np.nan)
    n_reached, n_drawn = np.sum(null >= seen - TIE, axis=1), np.full(len(modules), count)
    while True:
        p_values = (1 + n_reached) / (1 + n_drawn[:, None])
        is_unclear = (n_reached[:, 0] < _ENOUGH) & (adjusted(p_values[:, 0], adjust) > _CLEAR)
        if not len(unclear := np.flatnonzero(is_unclear)):
            return z, p_values
        more = int(n_drawn[unclear].max())
        null = _null(pool, [modules[k] for k in unclear], more, rng)
        n_reached[unclear] += np.sum(null >= seen[unclear] - TIE, axis=1)
        n_drawn[unclear] += more


def weakening_test(densities: Floats, n_samples: tuple[int, int], size: int) -> float:
    """Return the p-value for a density in the second cohort under 3/4 of that in the first.

    A density is an intraclass correlation, so Fisher's z and its variance are those of one.
    """
    compared = densities * [_KEPT, 1.0]
    compared = np.clip(compared, (TIE - 1) / (size - 1), 1 - TIE)  # z is infinite at the ends
    z = np.log((1 + (size - 1) * compared) / (1 - compared)) / 2
    variances = size / (2 * (size - 1) * np.maximum(np.subtract(n_samples, 2), 1))
    return float(stats.norm.sf((z[0] - z[1]) / np.sqrt(variances.sum())))


def _null(pool: Any, modules: list[Module], count: int, rng: np.random.Generator) -> Floats:
    """Return modules by draws by statistics.

    Modules of about one size take the start of the same draws, so small ones take many at a time.
    """
    null, sizes = np.empty((len(modules), count, 2)), np.array([len(each.rows) for each in modules])
    classes = np.log2(sizes).astype(int)
    with serial_blas(), progress("Permutations", len(modules) * count) as advance:
        for alike in (np.flatnonzero(classes == each) for each in np.unique(classes)):
            largest = int(sizes[alike].max())
            step = max(1, BLOCK_VALUES // (largest * pool.shape[1]))
            for start in range(0, count, step):
                drawn = random_sets(pool, largest, min(step, count - start), rng)
                for k in alike:
                    null[k, start : start + step] = statistics(drawn[:, : sizes[k]], modules[k])
                advance(len(alike) * len(drawn))
    return null
