"""Decide which columns take their turn first, and so are kept rather than their twins."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.backends.gather import host_values
from gpucore.backends.scores import Scores, correlate, standardise
from gpucore.core.source import Source
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.matrices import runs
from gpucore.data.measures import Pearson
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids, Integers
from gpucore.runtime.messages import Parameter

PREFERENCES = ("complete", "variance", "target")
MOST_CLASSES = 20  # of a target of whole numbers; with more values, it is a quantity

_DIGITS = 10  # of a merit that count, so that rounding does not part copies
_LEAST_SHARED = 3  # samples; with two, every correlation is ±1


def in_turn(source: Source, nodes: Ids, prefer: str, y: pd.Series | None) -> Ids:
    """Sort nodes by the preference, then by their gaps. Ties stay in the order given."""
    keys = [-to_host(source.held.columns.count)[nodes]]
    if prefer != "complete" and len(nodes):
        merit = partial(_variance, source) if y is None else _relevance(source, y)
        parts = [merit(nodes[part]) for part in runs(source.n_samples, len(nodes))]
        fraction, exponent = np.frexp(np.nan_to_num(np.concatenate(parts)))
        keys.append(-np.ldexp(fraction.round(_DIGITS), exponent))
    return nodes[np.lexsort(keys)]


def matched_target(y: Any, n_rows: int, source: Source) -> pd.Series:
    """Return y for the source's samples, which are those of the `n_rows` that hold a value."""
    if y is None:
        raise ParameterError(
            Parameter("prefer", "target"), " requires y to be passed, but the target y is None."
        )
    target, rows = np.squeeze(np.asarray(to_host(y))), source.dataset.given_rows
    if target.shape != (n_rows,):
        raise ParameterError(
            Parameter("y"), f" must have one value for each of {n_rows:,} samples."
        )
    return pd.Series(target if rows is None else target[rows]).infer_objects()


def _variance(source: Source, nodes: Ids) -> Floats:
    return np.nanvar(source.dataset.block(nodes), axis=0, dtype=np.float64, ddof=1)


def _relevance(source: Source, y: pd.Series) -> Callable[[Ids], Floats]:
    """Return what scores columns by their R² with y, times the samples that they cover."""
    classes, levels = pd.factorize(y)
    if len(levels) < 2:
        raise ParameterError(Parameter("prefer", "target"), " needs a y that varies.")
    is_quantity = y.dtype.kind in "iuf" and (len(levels) > MOST_CLASSES or (levels % 1).any())
    if not is_quantity:
        return partial(_explained_by_classes, source, classes)
    measure = source.held.measure
    target = standardise(
        y.to_numpy(np.float64)[:, None], measure if measure.is_centred else Pearson()
    )
    return partial(_explained_by_quantity, source, target)


def _explained_by_quantity(source: Source, target: Scores, nodes: Ids) -> Floats:
    r, count = correlate(_scores(source, nodes, slice(None)), target, _LEAST_SHARED)
    return (r * r * count)[:, 0]


def _explained_by_classes(source: Source, classes: Integers, nodes: Ids) -> Floats:
    scored, known = _scores(source, nodes, classes >= 0), classes[classes >= 0]
    members = sparse.csr_array((np.ones(len(known)), (np.arange(len(known)), known)))
    sums, counts = scored.scores @ members, scored.seen @ members
    return (sums**2 / np.maximum(counts, 1)).sum(axis=1) * counts.sum(axis=1)


def _scores(source: Source, nodes: Ids, samples: Any) -> Scores:
    """Standardise columns that the measure has already ranked or weighted."""
    values = host_values(source.backend, source.held.columns, nodes)
    return standardise(values[:, samples].T, Pearson())
