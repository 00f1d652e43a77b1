"""Decide which columns take their turn first, and so are kept rather than their twins."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.backends.gather import host_values
from gpucore.backends.interface import Correlation
from gpucore.backends.scores import correlate, standardise
from gpucore.core.source import Source
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.matrices import canonical_csc, dense, observed_rows, runs
from gpucore.data.inputs.tables import as_table
from gpucore.data.measures import Pearson
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.messages import Parameter

PREFERENCES = ("complete", "variance", "target")
MOST_CLASSES = 20  # of a target of whole numbers; with more values, it is a quantity


def in_turn(source: Source, nodes: Ids, prefer: str, y: Any) -> Ids:
    """Sort nodes by the preference, then by their gaps. Ties stay in the order given."""
    weights = source.weights
    assert isinstance(weights, Correlation)
    keys = [-to_host(weights.columns.count)[nodes]]
    if prefer != "complete" and len(nodes):
        merit = _variance(source) if prefer == "variance" else _relevance(source, y)
        parts = [merit(nodes[part]) for part in runs(source.n_samples, len(nodes))]
        fraction, exponent = np.frexp(np.nan_to_num(np.concatenate(parts)))
        keys.append(-np.ldexp(fraction.round(10), exponent))  # rounding must not part copies
    return nodes[np.lexsort(keys)]


def matched_target(y: Any, X: Any, source: Source) -> pd.Series:
    """Return y for the source's samples, which are the rows of X that hold a value."""
    if y is None:
        raise ParameterError(
            Parameter("prefer", "target"), " requires y to be passed, but the target y is None."
        )
    target, values = np.squeeze(np.asarray(to_host(y))), as_table(X).values
    n_samples = values.shape[0]
    if target.shape != (n_samples,):
        raise ValueError(f"y must have one value for each of {n_samples:,} samples.")
    if n_samples > source.dataset.values.shape[0]:
        rows = observed_rows(canonical_csc(values) if sparse.issparse(values) else values)
        target = target[to_host(rows)]
    return pd.Series(target).infer_objects()


def _variance(source: Source) -> Callable[[Ids], Floats]:
    return lambda nodes: np.nanvar(dense(to_host(source.dataset.values[:, nodes])), axis=0, ddof=1)


def _relevance(source: Source, y: pd.Series) -> Callable[[Ids], Floats]:
    """Return what scores columns by their R² with y, times the samples that they cover."""
    weights = source.weights
    assert isinstance(weights, Correlation)
    classes, levels = pd.factorize(y)
    is_quantity = y.dtype.kind in "iuf" and (len(levels) > MOST_CLASSES or (levels % 1).any())

    def of_quantity(nodes: Ids) -> Floats:
        block = host_values(source.backend, weights.columns, nodes).T
        r, count = correlate(standardise(block, Pearson()), target, 3)
        return (r * r * count)[:, 0]

    def of_classes(nodes: Ids) -> Floats:
        block = host_values(source.backend, weights.columns, nodes)[:, classes >= 0].T
        scored, known = standardise(block, Pearson()), classes[classes >= 0]
        members = sparse.csr_array((np.ones(len(known)), (np.arange(len(known)), known)))
        sums, counts = scored.scores @ members, scored.seen @ members
        return (sums**2 / np.maximum(counts, 1)).sum(axis=1) * counts.sum(axis=1)

    if len(levels) < 2:
        raise ParameterError(Parameter("prefer", "target"), " needs a y that varies.")
    if not is_quantity:
        return of_classes
    target = standardise(y.to_numpy(np.float64)[:, None], weights.measure)
    return of_quantity
