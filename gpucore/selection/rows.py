"""Find the rows of a table that are nearly the same, such as embeddings of duplicates."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.backends import choose_backend
from gpucore.backends.costs import Job
from gpucore.backends.interface import Backend, ColumnCorrelation
from gpucore.data.inputs.arrays import is_on_device, to_host
from gpucore.data.inputs.matching import positions
from gpucore.data.inputs.matrices import canonical_csc
from gpucore.data.inputs.rapids import is_rapids, returned_table
from gpucore.data.inputs.square import refuse_symmetric
from gpucore.data.inputs.tables import Table, as_table, describe
from gpucore.data.measures import Measure, get_measure
from gpucore.data.measures.overlap import resolve_overlap, shared_samples
from gpucore.exceptions import ExcludedVariablesWarning, ParameterError, warn
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Message, Parameter
from gpucore.runtime.progress import progress
from gpucore.selection.pairs import (
    Pairs,
    check_threshold,
    estimated_count,
    pairs_among,
    pairs_between,
)
from gpucore.selection.turns import stand_ins
from gpucore.values.clustering import Clustering

_PAIR_BYTES = 64  # a pair's 16, while the list is joined, sorted and named
_AS_SIMILARITIES = Message(
    "use CAST or CoreClustering with ", Parameter("similarity", "precomputed")
)


def deduplicate(
    X: Any,
    threshold: float = 0.9,
    priority: Any = None,
    *,
    similarity: str = "cosine",
    backend: str = "auto",
    n_jobs: int | None = -1,
) -> Clustering:
    """Group the rows of X that are nearly the same, and keep one real row of each group.

    Rows take turns, and each is kept unless it reaches `threshold` with one kept before it. So no
    two kept rows reach the threshold. Every other row joins the kept row that is most similar to
    it, which does; of equals, it joins the one whose turn came first. A row of zeros resembles no
    other, and is kept.

    The result is exact, and the same on every back end. For n rows of d values, time is at most
    O(n² d) and memory is O(n d), however many pairs are similar.

    Parameters
    ----------
    X : array, frame or sparse matrix, on the host or on a GPU
        A row for each item. NaN is a missing value: two rows are compared where both have one.
    threshold : float, default=0.9
        Above 0 and at most 1; inclusive.
    priority : array or Series of numbers or dates, optional
        Rows with a higher value go first, and so are kept rather than their duplicates. Among
        equals, rows with fewer gaps go first, and then the upper ones. A Series is matched to a
        frame by its index.
    similarity : {"cosine", "pearson", "spearman", "bicor"}, default="cosine"
        It keeps its sign, so opposite rows are not similar.
    backend, n_jobs
        As in `CoreClustering`.

    Returns
    -------
    Clustering
        `representatives` holds the positions of the kept rows, ascending. `labels` gives each
        row's group, so `representatives[labels]` is the kept row that stands for it. `variables()`
        names that row, with the `similarity` to it.

    Examples
    --------
    >>> found = deduplicate([[1, 0], [0, 1], [5, 0.1]])
    >>> found.representatives.tolist(), found.labels.tolist()
    ([0, 1], [0, 1, 0])
    """
    check_threshold(threshold)
    table, measure = as_table(X), get_measure(similarity, signed=True)
    refuse_symmetric(table.values, _AS_SIMILARITIES)
    n_rows, n_values = table.values.shape
    ranks = _ranks(priority, n_rows, table.samples)
    chosen = choose_backend(backend, X, Job.of_pairs(table.values, n_rows**2 / 2, n_values), n_jobs)
    with chosen.running():
        weights, usable = _row_weights(chosen, measure, {"X": table})
        n_gaps = n_values - to_host(weights.columns.count)
        order = usable[np.lexsort((n_gaps[usable], ranks[usable]))]
        nearest = stand_ins(weights, order, float(threshold))
    is_kept = nearest.node == np.arange(n_rows)
    labels = (np.cumsum(is_kept, dtype=np.int32) - 1)[nearest.node]
    return Clustering(
        labels,
        table.samples,
        np.flatnonzero(is_kept).astype(np.int32),
        unit="item",
        axis="rows",
        measure=measure,
        min_overlap=weights.min_overlap,
        method="deduplicate",
        settings={"threshold": float(threshold), "similarity": similarity, "backend": chosen.name},
        member_columns={
            "representative": _named(table, nearest.node),
            "similarity": np.where(is_kept, 1.0, nearest.weight),
        },
    )


def similar_pairs(
    X: Any,
    threshold: float,
    Y: Any = None,
    *,
    similarity: str = "cosine",
    backend: str = "auto",
    n_jobs: int | None = -1,
) -> pd.DataFrame:
    """List every pair of rows that reaches `threshold`, within X or between X and Y.

    The input and the other parameters are those of `deduplicate`. Y needs the columns of X. A list
    that would not fit in memory raises MemoryError before the search.

    Returns
    -------
    DataFrame
        `source` is a row of X, and `target` a row of Y or a later row of X. Rows go by their names
        in a frame, and otherwise by position. Pairs come in the order of their rows.

    Examples
    --------
    >>> similar_pairs([[1, 0], [0, 1], [4, 3]], 0.7)
       source  target  similarity
    0       0       2         0.8
    """
    check_threshold(threshold)
    left, measure = as_table(X), get_measure(similarity, signed=True)
    n_rows, n_values = left.values.shape
    if Y is None:
        refuse_symmetric(left.values, _AS_SIMILARITIES)
        right, tables, n_pairs = left, {"X": left}, n_rows**2 / 2
    else:
        right = _with_columns_of(left, as_table(Y))
        tables, n_pairs = {"X": left, "Y": right}, n_rows * right.values.shape[0]
    job = Job.of_pairs(
        max(left.values, right.values, key=lambda each: each.shape), n_pairs, n_values
    )
    chosen = choose_backend(backend, Y if is_on_device(Y) else X, job, n_jobs)
    level = float(threshold)
    with chosen.running(), progress("Comparing", n_pairs) as advance:
        weights, usable = _row_weights(chosen, measure, tables)
        if Y is None:
            expected = estimated_count(weights, usable, usable, level) / 2
            batches = pairs_among(weights, usable, level, advance)
        else:
            sides = usable[usable < n_rows], usable[usable >= n_rows]
            expected = estimated_count(weights, *sides, level)
            batches = pairs_between(weights, *sides, level, advance)
        advice = "Raise the threshold, or use deduplicate, which lists no pairs."
        require_memory(_PAIR_BYTES * expected, f"A list of about {expected:,.0f} pairs", advice)
        pairs = Pairs.join(list(batches))
    source, target, weight = pairs.take(np.lexsort((pairs.second, pairs.first)))
    if Y is not None:
        target -= n_rows
    columns = {"source": _named(left, source), "target": _named(right, target)}
    return returned_table(pd.DataFrame(columns | {"similarity": weight}), is_rapids(X))


def _row_weights(
    backend: Backend, measure: Measure, tables: dict[str, Table]
) -> tuple[ColumnCorrelation, Ids]:
    """Return the weights between the tables' rows, numbered in turn, and the rows that have any."""
    values = _stacked(backend, [table.values for table in tables.values()]).T
    if sparse.issparse(values):
        values = canonical_csc(values)
    columns = backend.columns(values, measure)
    count, squares = backend.fetch(columns.count, columns.squares)
    if np.isinf(squares).any():
        raise ParameterError(
            f"Row {_describe_row(int(squares.argmax()), tables)} holds an infinite value. "
            "Replace it by NaN to treat it as missing."
        )
    overlap = resolve_overlap("auto", columns.n_samples, shared_samples(values, count, "auto")[1])
    is_usable = (count >= overlap) & (squares > 0)
    if not is_usable.all():
        kind = "constant" if measure.is_centred else "zero"
        warn(
            f"{np.count_nonzero(~is_usable):,} of {len(count):,} rows are {kind} or have fewer "
            f"than {overlap} value(s), so they resemble no other. The first is row "
            f"{_describe_row(int(is_usable.argmin()), tables)}.",
            ExcludedVariablesWarning,
        )
    usable = np.flatnonzero(is_usable).astype(np.int32)
    return backend.correlation(columns, measure, overlap), usable


def _stacked(backend: Backend, matrices: list[Any]) -> Any:
    if len(matrices) == 1:
        return matrices[0]
    if any(map(sparse.issparse, matrices)):
        return sparse.vstack([sparse.csr_array(to_host(matrix)) for matrix in matrices])
    if backend.xp is np:
        return np.concatenate([to_host(matrix) for matrix in matrices])
    return backend.xp.concatenate([backend.xp.asarray(matrix) for matrix in matrices])


def _describe_row(node: int, tables: dict[str, Table]) -> str:
    name, n_rows = "X", tables["X"].values.shape[0]
    if node >= n_rows:
        name, node = "Y", node - n_rows
    return f"{describe(node, tables[name].samples)} of {name}"


def _named(table: Table, rows: Ids) -> Any:
    return rows if table.samples is None else table.samples[rows].to_numpy()


def _with_columns_of(left: Table, right: Table) -> Table:
    """Put Y's columns in the order of X's: by name if both have names."""
    widths = left.values.shape[1], right.values.shape[1]
    if widths[0] != widths[1]:
        raise ParameterError(Parameter("Y"), f" has {widths[1]:,} columns, and X {widths[0]:,}.")
    if left.variables is None or right.variables is None or left.variables.equals(right.variables):
        return right
    places = positions(left.variables, right.variables, allow_absent=True)
    if places.min() < 0:
        lacking = describe(int(places.argmin()), left.variables)
        raise ParameterError(Parameter("Y"), f" lacks column {lacking} of X.")
    values = canonical_csc(right.values) if sparse.issparse(right.values) else right.values
    return right._replace(values=values[:, places])


def _ranks(priority: Any, n_rows: int, names: pd.Index | None) -> Any:
    """Rank the rows from the highest priority down. Those without one come last."""
    if priority is None:
        return np.zeros(n_rows)
    given = to_host(priority)
    if np.shape(given) != (n_rows,):
        raise ParameterError(
            Parameter("priority"), f" needs one value for each of {n_rows:,} rows."
        )
    if isinstance(given, pd.Series) and names is not None and not names.equals(given.index):
        if given.index.has_duplicates or not names.isin(given.index).all():
            raise ParameterError(
                Parameter("priority"),
                " has an index that does not name each row of X once. To match it by position, "
                "pass its .to_numpy().",
            )
        given = given.reindex(names)
    values = pd.Series(np.asarray(given)).infer_objects()
    if values.dtype.kind not in "biufmM":
        raise ParameterError(Parameter("priority"), " must hold numbers or dates.")
    return values.rank(method="dense", ascending=False, na_option="bottom").to_numpy()
