"""The steps of CORE-clustering that are useful on their own."""

from typing import Any

import numpy as np

from gpucore.backends.interface import Similarity
from gpucore.core.forest import source_forest
from gpucore.core.opening import open_source
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.parameters import check_choice, check_flag
from gpucore.data.inputs.rapids import is_rapids
from gpucore.data.measures import MEASURES
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Parameter
from gpucore.runtime.progress import progress
from gpucore.values.graphs import SpanningForest

_BLOCK_PAIRS = 1 << 22


def maximum_spanning_forest(
    X: Any,
    *,
    similarity: str = "pearson",
    signed: bool = False,
    normalize: str | bool | None = "none",
    covariates: Any = None,
    min_overlap: int | str = "auto",
    backend: str = "auto",
    n_jobs: int | None = -1,
    client: Any = None,
) -> SpanningForest:
    """Return the maximum spanning forest of the columns of X, or of a graph.

    The forest is unique, because equal weights are ordered by their lower and then their higher
    node. Disconnected input gives several trees. Memory is linear in the size of X. The input and
    parameters are those of `CoreClustering`.

    Examples
    --------
    >>> maximum_spanning_forest([[1, 4, 0], [2, 2, 1], [3, 0, 5]]).to_frame().round(2)
       source  target  weight
    0       0       1    1.00
    1       0       2    0.94
    """
    source = open_source(
        X,
        similarity=similarity,
        signed=signed,
        normalize=normalize,
        covariates=covariates,
        min_overlap=min_overlap,
        backend=backend,
        n_jobs=n_jobs,
        client=client,
    )
    with source.backend.running():
        return SpanningForest(*source_forest(source), source.n_nodes, source.names, is_rapids(X))


def similarity_matrix(
    X: Any,
    *,
    similarity: str = "pearson",
    signed: bool = False,
    absolute: bool = True,
    normalize: str | bool | None = "none",
    covariates: Any = None,
    min_overlap: int | str = "auto",
    backend: str = "auto",
    n_jobs: int | None = -1,
) -> Floats:
    """Return the dense p x p weights between the columns of X, as a NumPy array.

    These are bit for bit the weights that `CoreClustering` uses, with 1 on the diagonal and 0 for
    pairs that have no weight. With `absolute=False` it holds r itself, with its sign. The other
    parameters are those of `CoreClustering`.

    Examples
    --------
    >>> similarity_matrix([[1, 4], [2, 2], [3, 0]], absolute=False).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    check_choice("similarity", similarity, MEASURES)
    check_flag("absolute", absolute)
    if signed and not absolute:
        raise ParameterError(
            Parameter("signed", True),
            " gives negative pairs the weight 0, and ",
            Parameter("absolute", False),
            " gives their r. Choose one.",
        )
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2:
        advice = "CoreClustering and maximum_spanning_forest do not need it."
        require_memory(8 * shape[1] ** 2, f"The matrix of {shape[1]:,} variables", advice)
    source = open_source(
        X,
        similarity=similarity,
        signed=signed,
        normalize=normalize,
        covariates=covariates,
        min_overlap=min_overlap,
        backend=backend,
        n_jobs=n_jobs,
        may_be_symmetric=True,
    )
    if not isinstance(source.weights, Similarity):
        raise ParameterError("similarity_matrix takes samples by variables, not a Graph.")
    p = source.n_nodes
    nodes, matrix = np.arange(p, dtype=np.int32), np.empty((p, p))
    step = max(1, min(_BLOCK_PAIRS // p, 256))
    with source.backend.running(), progress("Similarities", p * p / 2) as advance:
        for start in range(0, p, step):
            rows = slice(start, start + step)
            near, far = nodes[rows], nodes[start:]
            if absolute:
                block = to_host(source.weights.block(near, far))
            else:  # column by column, so that the few rows stay in the cache
                pairs = np.tile(near, len(far)), np.repeat(far, len(near))
                block = source.weights.pairs(*pairs).reshape(len(far), -1).T
            block = np.where(np.abs(block) > 0, block, 0.0)
            matrix[rows, start:], matrix[start:, rows] = block, block.T
            advance(block.size)
    np.fill_diagonal(matrix, 1.0)
    return matrix
