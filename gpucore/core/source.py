"""Turn the user's input into weights that a back end can compute."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gpucore.backends import choose_backend
from gpucore.backends.dask import DistributedBackend
from gpucore.backends.interface import Backend, Columns, Similarity
from gpucore.data.inputs.anndata import obs_covariates
from gpucore.data.inputs.arrays import library, to_host
from gpucore.data.inputs.matrices import canonical_csc, observed_rows
from gpucore.data.inputs.parameters import check_choice, check_flag, check_integer, generator
from gpucore.data.inputs.square import as_square, check_weights
from gpucore.data.inputs.tables import Table, as_table, require_finite
from gpucore.data.measures import MEASURES, Bicor, Measure, get_measure
from gpucore.data.measures.overlap import resolve_overlap, shared_samples
from gpucore.data.preparation import Prepared, Recipe, check_normalize, prepare
from gpucore.exceptions import ExcludedVariablesWarning, FallbackWarning, ParameterError, warn
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.messages import Parameter, Wording
from gpucore.values.graphs import Graph

# Why a variable is in no cluster; a variable's code is its reason's position here.
# Stored results hold the codes, so a new reason goes last.
REASONS = (
    "", "constant", "too few samples", "too weak", "outside a core", "not significant",
    "too little overlap",
)  # fmt: skip
USABLE, CONSTANT, TOO_FEW_SAMPLES, TOO_WEAK, OUTSIDE_A_CORE, NOT_SIGNIFICANT, NO_OVERLAP = range(7)

_EDGE_WORK = 1e4  # multiply-adds that take a CPU as long as one edge of a graph does


@dataclass(frozen=True)
class Source:
    """The weights to cluster, and the back end that will do it."""

    backend: Backend
    weights: Graph | Similarity
    names: pd.Index | None
    status: NDArray[np.int8]  # USABLE, CONSTANT or TOO_FEW_SAMPLES
    samples: pd.Index | None = None  # for data: the rows that are not wholly missing
    seed: int = 0  # of the draws that save time; they never change a result
    values: Any = None  # for data: those rows of the matrix as it was given
    shared: Floats | None = None  # with gaps: the samples that each variable shares with another
    recipe: Recipe | None = None  # what was done to the data, if anything
    prepared: Prepared | None = None  # and the outcome

    @property
    def lost_samples(self) -> int:
        return 0 if self.recipe is None else self.recipe.lost_samples

    @property
    def is_normalised(self) -> bool:
        return self.recipe is not None and self.recipe.normalize == "counts"

    @property
    def n_nodes(self) -> int:
        return self.weights.n_nodes

    @property
    def n_samples(self) -> int:
        return 0 if self.samples is None else len(self.samples)

    @property
    def has_gaps(self) -> bool:
        return self.shared is not None

    @cached_property
    def usable(self) -> Ids:
        return np.flatnonzero(self.status == USABLE).astype(np.int32)


def open_source(
    X: Any,
    *,
    similarity: str = "pearson",
    signed: bool = False,
    min_overlap: int | str = "auto",
    normalize: Any = "none",
    covariates: Any = None,
    backend: str = "auto",
    n_jobs: int | None = -1,
    client: Any = None,
    random_state: Any = 0,
) -> Source:
    """Check X and these parameters, choose the back end, and hand it the data."""
    check_choice("similarity", similarity, (*MEASURES, "precomputed"))
    check_flag("signed", signed)
    min_overlap = check_integer("min_overlap", min_overlap, 2, ("auto",))
    seed = int(generator(random_state).integers(2**63))
    if library(X) == "cugraph":
        X = Graph.from_cugraph(X)
    if client is not None and (isinstance(X, Graph) or similarity == "precomputed"):
        raise ParameterError(
            Parameter("client"), " shares the computing of correlations, and a graph or a "
            "similarity matrix has none to compute. ",
            Wording("Pass client=None.", "Leave it out."),
        )  # fmt: skip
    normalize, covariates = check_normalize(normalize), obs_covariates(X, covariates)
    if isinstance(X, Graph) or similarity == "precomputed":
        _refuse_preparation(normalize, covariates)
    if similarity == "cosine":
        _refuse_centring(normalize, covariates)
    if isinstance(X, Graph):
        return _graph_source(X, choose_backend(backend, X, X.n_edges * _EDGE_WORK, n_jobs))
    table = as_square(X) if similarity == "precomputed" else as_table(X)
    n, p = table.values.shape
    if similarity != "precomputed":
        chosen = choose_backend(backend, X, n * p * p / 2, n_jobs)
        if client is not None:
            chosen = DistributedBackend(chosen, client, backend)
        if sparse.issparse(table.values):
            table = table._replace(values=canonical_csc(table.values))
        with chosen.running():
            done = prepare(table, normalize, covariates, measure := get_measure(similarity, signed))
            return _data_source(table, chosen, measure, min_overlap, seed, *done or ())
    if sparse.issparse(table.values):
        entries = table.values.tocoo()
        graph = Graph.from_edges(entries.row, entries.col, entries.data, p, names=table.variables)
        return _graph_source(graph, choose_backend(backend, X, graph.n_edges * _EDGE_WORK, n_jobs))
    chosen = choose_backend(backend, X, 0, n_jobs)  # uploading a matrix takes as long as reading it
    with chosen.running():
        check_weights(table, chosen.n_threads)
        return Source(
            chosen, chosen.given(table.values), table.variables, np.zeros(p, np.int8), seed=seed
        )


def _refuse_preparation(normalize: str, covariates: Any) -> None:
    if covariates is not None or normalize in ("counts", "log"):
        raise ParameterError(
            Parameter("normalize" if covariates is None else "covariates"),
            " applies to samples by variables, not to a graph or a similarity matrix.",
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
        raise ValueError("The graph has no nodes.")
    return Source(backend, graph, graph.names, np.zeros(graph.n_nodes, np.int8))


def _data_source(
    table: Table, backend: Backend, measure: Measure, min_overlap: int | str, seed: int,
    recipe: Recipe | None = None, prepared: Prepared | None = None,
) -> Source:  # fmt: skip
    values, measure = table.values, measure if recipe is None else recipe.final_measure
    samples = pd.RangeIndex(values.shape[0]) if table.samples is None else table.samples
    columns = (prepared or Prepared(values)).columns(backend, measure)
    count, squares = backend.fetch(columns.count, columns.squares)
    if np.isinf(squares).any():
        require_finite(table._replace(values=to_host(values)))
    if count.max() < len(samples):
        rows = observed_rows(values)
        if 1 < len(rows) < len(samples):
            del columns
            values = canonical_csc(values[rows]) if sparse.issparse(values) else values[rows]
            prepared = prepared and prepared.rows(to_host(rows))
            columns = (prepared or Prepared(values)).columns(backend, measure)
        samples = samples[to_host(rows)]
    n = len(samples)
    if n < 2:
        raise ValueError(f"A correlation needs at least 2 samples, and X has {n} sample(s).")
    if min_overlap != "auto" and int(min_overlap) > n:
        raise ParameterError(
            Parameter("min_overlap"), f" is {min_overlap}, but ", Wording("X", "the table"),
            f" has only {n} samples.",
        )  # fmt: skip
    shared, typical = shared_samples(values, count, min_overlap)
    overlap = resolve_overlap(min_overlap, n, typical)

    status = np.select([count < overlap, squares == 0], [TOO_FEW_SAMPLES, CONSTANT], USABLE)
    _warn_about_columns(status, columns, measure, overlap)
    correlation = backend.correlation(columns, measure, overlap)
    has_gaps = (count[count >= min(overlap, count.max())] < n).any()
    data = {"samples": samples, "values": values, "shared": shared if has_gaps else None}
    data |= {"recipe": recipe, "prepared": prepared}
    return Source(backend, correlation, table.variables, status.astype(np.int8), seed=seed, **data)


def _warn_about_columns(status: Any, columns: Columns, measure: Measure, overlap: int) -> None:
    if (status != USABLE).any():
        kinds = {CONSTANT: "constant", TOO_FEW_SAMPLES: f"with fewer than {overlap} samples"}
        counts = [f"{n:,} {kind}" for code, kind in kinds.items() if (n := (status == code).sum())]
        warn(
            f"Of {len(status):,} variables, these have no edges: {', '.join(counts)}.",
            ExcludedVariablesWarning,
        )
    if isinstance(measure, Bicor) and (n := (to_host(columns.centred) & (status == USABLE)).sum()):
        warn(
            f"{n:,} variable(s) hold one value in over half of their samples, so bicor treats "
            "them as Pearson does.",
            FallbackWarning,
        )
