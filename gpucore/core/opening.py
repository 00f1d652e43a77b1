"""Turn the user's input into a `Source`: check it, prepare it, and hand it to a back end."""

from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends import choose_backend
from gpucore.backends.coded import CodedCorrelation, multiply_cells
from gpucore.backends.costs import Job
from gpucore.backends.dask import DistributedBackend
from gpucore.backends.interface import Backend, Columns
from gpucore.backends.unit_columns import dataset_columns
from gpucore.core.source import CONSTANT, TOO_FEW_SAMPLES, TOO_RARE, USABLE, Source
from gpucore.data.cells import CellDataset, prepare_cells
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.anndata import obs_covariates
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.blocks import is_lazy
from gpucore.data.inputs.matrices import canonical_csc
from gpucore.data.inputs.parameters import check_choice, check_flag, check_integer, generator
from gpucore.data.inputs.rapids import is_rapids
from gpucore.data.inputs.square import as_square, check_weights, refuse_symmetric
from gpucore.data.inputs.tables import Table, as_table, require_finite, stored_table
from gpucore.data.measures import MEASURES, Bicor, Measure, get_measure
from gpucore.data.measures.overlap import resolve_overlap, shared_samples
from gpucore.data.preparation import check_normalize, prepare, refuse_preparation
from gpucore.data.samples.covariates import sample_codes
from gpucore.exceptions import ExcludedVariablesWarning, FallbackWarning, ParameterError, warn
from gpucore.runtime.messages import Message, Parameter, Wording
from gpucore.values.graphs import Graph, as_graph, is_graph

_AS_SIMILARITIES = Message(
    "use ",
    Wording("CoreClustering", "gpucore cluster"),
    " with ",
    Parameter("similarity", "precomputed"),
)


def open_source(
    X: Any,
    *,
    similarity: str = "pearson",
    signed: bool = False,
    min_overlap: int | str = "auto",
    normalize: Any = "none",
    covariates: Any = None,
    groups: Any = None,
    backend: str = "auto",
    n_jobs: int | None = -1,
    client: Any = None,
    random_state: Any = 0,
    may_be_symmetric: bool = False,
    needs_columns: bool = False,
) -> Source:
    """Check X and these parameters, choose the back end, and hand it the data.

    Counts of many cells are read in blocks of rows, unless the caller `needs_columns`.
    """
    check_choice("similarity", similarity, (*MEASURES, "precomputed"))
    check_flag("signed", signed)
    min_overlap = check_integer("min_overlap", min_overlap, 2, ("auto",))
    seed = int(generator(random_state).integers(2**63))
    if is_graph(X):
        X = as_graph(X)
    if client is not None and (isinstance(X, Graph) or similarity == "precomputed"):
        raise ParameterError(
            Parameter("client"),
            " shares the computing of correlations, and a graph or a "
            "similarity matrix has none to compute. ",
            Wording("Pass client=None.", "Leave it out."),
        )
    normalize, covariates = check_normalize(normalize), obs_covariates(X, covariates)
    if isinstance(X, Graph) or similarity == "precomputed":
        refuse_preparation(normalize, covariates, groups)
    if similarity == "cosine":
        _refuse_centring(normalize, covariates)
    if isinstance(X, Graph):
        return _graph_source(X, choose_backend(backend, X, Job.of_graph(X.n_edges), n_jobs))
    if similarity == "precomputed":
        return _matrix_source(X, backend, n_jobs, seed)

    table, measure = stored_table(X), get_measure(similarity, signed)
    n, p = table.values.shape
    if n == p and not may_be_symmetric and not is_lazy(table.values):
        refuse_symmetric(as_table(table).values, _AS_SIMILARITIES)

    def backend_for(job: Job) -> Backend:
        chosen = choose_backend(backend, X if is_rapids(X) else table.values, job, n_jobs)
        return chosen if client is None else DistributedBackend(chosen, client, backend)

    reader, cells = backend_for(Job()), None
    if not needs_columns:
        with reader.running():
            passes = reader.over_blocks, reader.n_threads
            cells = prepare_cells(table, normalize, covariates, measure, *passes)
    if cells is not None:
        chosen = backend_for(Job.of_codes(n, p - cells.is_rare.sum(), cells.n_nonzero.sum()))
        with chosen.running():
            source = _cell_source(cells, chosen, min_overlap, seed)
    else:
        loaded = as_table(table)
        if sparse.issparse(loaded.values):
            loaded = loaded._replace(values=canonical_csc(loaded.values))
        chosen = backend_for(Job.of_pairs(loaded.values, p * p / 2, n))
        with chosen.running():
            data = prepare(loaded, normalize, covariates, measure)
            source = data_source(data, chosen, min_overlap, seed)
    if groups is None:
        return source
    rows = data.observed if cells is None else cells.given_rows
    codes = sample_codes(obs_covariates(X, groups, "groups"), table.samples, n, rows, "groups")
    return replace(source, groups=codes)


_PARAMETERS = signature(open_source).parameters


def open_for(estimator: Any, X: Any, **others: Any) -> Source:
    """Call `open_source` with those of an estimator's parameters that it takes, and others."""
    given = estimator.get_params(deep=False)
    return open_source(X, **{name: given[name] for name in given if name in _PARAMETERS}, **others)


def _matrix_source(X: Any, backend: str, n_jobs: int | None, seed: int) -> Source:
    table = as_square(X)
    p = table.values.shape[1]
    if sparse.issparse(table.values):
        entries = table.values.tocoo()
        graph = Graph.from_edges(entries.row, entries.col, entries.data, p, names=table.variables)
        return _graph_source(graph, choose_backend(backend, X, Job.of_graph(graph.n_edges), n_jobs))
    # Uploading a matrix takes as long as reading it, so a GPU gains nothing.
    chosen = choose_backend(backend, X, Job(), n_jobs)
    with chosen.running():
        check_weights(table, chosen.n_threads)
        return Source(
            chosen, chosen.given(table.values), table.variables, np.zeros(p, np.int8), seed=seed
        )


def _refuse_centring(normalize: str, covariates: Any) -> None:
    if covariates is not None or normalize in ("counts", "auto"):
        raise ParameterError(
            Parameter("normalize", normalize) if covariates is None else Parameter("covariates"),
            " may centre the variables, and the cosine of centred variables is Pearson's r. Pass ",
            Parameter("similarity", "pearson"),
            ", or leave it out.",
        )


def _graph_source(graph: Graph, backend: Backend) -> Source:
    if graph.n_nodes == 0:
        raise ParameterError("The graph has no nodes.")
    return Source(backend, graph, graph.names, np.zeros(graph.n_nodes, np.int8))


def data_source(data: Dataset, backend: Backend, min_overlap: int | str, seed: int = 0) -> Source:
    """Hand prepared data to a back end."""
    columns = dataset_columns(data, backend)
    count, squares = backend.fetch(columns.count, columns.squares)
    if np.isinf(squares).any():
        require_finite(Table(data.values, data.names, data.samples))
    n = data.shape[0]
    if count.max() < n or data.has_empty_samples:
        n = len(data.observed)
    if 1 < n < data.shape[0]:
        del columns
        return data_source(data.take_rows(data.observed), backend, min_overlap, seed)
    if n < 2:
        raise ParameterError(f"A correlation needs at least 2 samples, and X has {n} sample(s).")
    _check_overlap(min_overlap, n)
    shared, typical = shared_samples(data.table, count, min_overlap)
    overlap = resolve_overlap(min_overlap, n, typical)

    status = np.select([count < overlap, squares == 0], [TOO_FEW_SAMPLES, CONSTANT], USABLE)
    if data.is_rare is not None:
        status[data.is_rare] = TOO_RARE
    _warn_of_excluded(status, overlap)
    _warn_of_fallback(status, columns, data.measure)
    has_gaps = (count[count >= min(overlap, count.max())] < n).any()
    weights, status = backend.correlation(columns, data.measure, overlap), status.astype(np.int8)
    return Source(backend, weights, data.names, status, seed, data, shared if has_gaps else None)


def _cell_source(data: CellDataset, backend: Backend, min_overlap: int | str, seed: int) -> Source:
    """Let a back end sum the products of the cells' codes."""
    n = data.shape[0]
    _check_overlap(min_overlap, n)
    unit = multiply_cells(data, backend)
    weights = CodedCorrelation(unit, resolve_overlap(min_overlap, n, n))
    status = np.select([data.is_rare, weights.squares == 0], [TOO_RARE, CONSTANT], USABLE)
    _warn_of_excluded(status, weights.min_overlap)
    return Source(backend, weights, data.names, status.astype(np.int8), seed, unit.data)


def _check_overlap(min_overlap: int | str, n: int) -> None:
    if min_overlap != "auto" and int(min_overlap) > n:
        raise ParameterError(
            Parameter("min_overlap"),
            f" is {min_overlap}, but ",
            Wording("X", "the table"),
            f" has only {n} samples.",
        )


def _warn_of_excluded(status: Any, overlap: int) -> None:
    kinds = {CONSTANT: "constant", TOO_FEW_SAMPLES: f"with fewer than {overlap} samples"}
    if counts := [f"{n:,} {kind}" for code, kind in kinds.items() if (n := (status == code).sum())]:
        warn(
            f"Of {len(status):,} variables, these have no edges: {', '.join(counts)}.",
            ExcludedVariablesWarning,
        )


def _warn_of_fallback(status: Any, columns: Columns, measure: Measure) -> None:
    if isinstance(measure, Bicor) and (n := (to_host(columns.centred) & (status == USABLE)).sum()):
        warn(
            f"{n:,} variable(s) hold one value in over half of their samples, so bicor treats "
            "them as Pearson does.",
            FallbackWarning,
        )
