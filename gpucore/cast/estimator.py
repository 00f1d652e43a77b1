"""The scikit-learn face of CAST."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from gpucore.cast import sparse
from gpucore.cast.affinity import Labels, polish, search
from gpucore.cast.cores import merge_pieces, sampled_cores
from gpucore.cast.similarity import row_correlations
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    generator,
)
from gpucore.data.inputs.square import csr_arrays, read_only
from gpucore.data.inputs.tables import describe
from gpucore.data.measures import MEASURES, get_measure
from gpucore.exceptions import ParameterError, warn
from gpucore.pairwise import ItemClusterer
from gpucore.pairwise.reading import as_samples, as_similarity, prepared_rows
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter
from gpucore.runtime.threads import thread_count
from gpucore.values.clustering import used_settings

MOVES_PER_ITEM = 100
MAX_SWEEPS = 1000
_TOLERANCE = 1e-10  # relative to the largest self-similarity


class CAST(ItemClusterer):
    """The cluster affinity search technique of Ben-Dor, Shamir and Yakhini (1999).

    Clusters are built one at a time. The item with the highest mean similarity to the open
    cluster joins while that mean reaches `threshold`, and the member with the lowest leaves while
    its mean is below it. Ties go to the lowest index. The number of clusters follows from the
    threshold. Memory is O(N²) and a move takes O(N) time, except on a sparse network, where both
    follow the edges.

    Parameters
    ----------
    threshold : float, default=0.5
        The mean similarity that holds a cluster together; 0.5 suits a 0/1 adjacency matrix.
    method : {"affinity", "cores"}, default="affinity"
        "cores" builds each cluster from the best of ten cores, drawn from a random sample. It
        needs the N x N matrix even of a sparse network.
    polish : bool, default=True
        Finally move items to the cluster with the largest sum of similarity minus `threshold`,
        until none gains. This repairs early mistakes.
    similarity : {"pearson", "spearman", "bicor", "cosine", "precomputed"}, default="pearson"
        Correlate the rows of X, with their signs and with NaN for gaps; or take X as symmetric
        similarities, where higher is closer and the diagonal reaches `threshold`. A `Graph` is
        always read as similarities.
    normalize : {"none", "auto", "counts", "log"}, default="none"
        As in `CoreClustering`: the rows are samples, and their counts are corrected for depth.
    min_overlap : int or "auto", default="auto"
        Two rows score 0 if they share fewer values than this, or if one is constant on them.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the samples of `method="cores"`.
    n_jobs : int, default=-1
        Threads for correlations and cores. Results do not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (N,)
        Clusters, numbered in order of their first items. An item that fits nowhere is alone.
    n_clusters_ : int
    names_ : pandas.Index or None
        The items' names, if X was a frame.
    preparation_ : SampleModel or None
        What `normalize` and `covariates` did to the data, if anything.

    Examples
    --------
    >>> CAST(0.9).fit_predict([[1, 2, 3, 4], [4, 3, 2, 1], [2, 4, 6, 9], [9, 6, 4, 2]]).tolist()
    [0, 1, 0, 1]
    """

    def __init__(
        self,
        threshold: float = 0.5,
        *,
        method: str = "affinity",
        polish: bool = True,
        similarity: str = "pearson",
        normalize: str | bool | None = "none",
        min_overlap: int | str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.threshold = threshold
        self.method = method
        self.polish = polish
        self.similarity = similarity
        self.normalize = normalize
        self.min_overlap = min_overlap
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, covariates: Any = None) -> Self:
        """Cluster the rows of X, with any `covariates` removed first."""
        check_number("threshold", self.threshold)
        check_choice("method", self.method, ("affinity", "cores"))
        check_flag("polish", self.polish)
        check_choice("similarity", self.similarity, (*MEASURES, "precomputed"))
        check_integer("min_overlap", self.min_overlap, 2, ("auto",))
        random, n_threads = generator(self.random_state), thread_count(self.n_jobs)
        data, matrix = self._read(X, covariates, n_threads)
        threshold = float(self.threshold)
        tolerance = _TOLERANCE * float(np.abs(matrix.diagonal()).max())
        _check_diagonal(matrix, threshold, tolerance, data.samples)

        labels, settled = self._cluster(matrix, threshold, tolerance, random, n_threads)
        if not settled:
            message = "CAST reached its limit on moves; some items may fit another cluster better."
            warn(message, ConvergenceWarning)
        name = self.similarity if self.similarity in MEASURES else "pearson"
        self._record(
            X,
            data,
            pd.factorize(labels)[0],
            settings=used_settings(self),
            measure=get_measure(name, signed=True),
            min_overlap=self.min_overlap,
        )
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.similarity != "precomputed"
        return tags

    def _read(self, X: Any, covariates: Any, n_threads: int) -> tuple[Dataset, Any]:
        """Return the input, and the similarities of its items."""
        n_matrices = int(self.polish)  # it holds a row for each cluster, and there can be N
        if self._is_square(X):
            table = as_similarity(X, "CAST", n_matrices, n_threads, self.method == "affinity")
            return self._prepare(X, table, covariates), table.values
        data = self._prepare(X, as_samples(X, "CAST", n_matrices + 1, gaps=True), covariates)
        rows, measure = prepared_rows(data, gaps=True), get_measure(self.similarity)
        return data, row_correlations(rows, measure, self.min_overlap, n_threads)

    def _cluster(
        self, matrix: Any, threshold: float, tolerance: float, random: Any, n_threads: int
    ) -> tuple[Labels, bool]:
        """Return the labels, and whether every step ended within its limit."""
        if issparse(matrix):
            network = (*csr_arrays(matrix), threshold, tolerance)
            labels, settled = sparse.search(*network, MOVES_PER_ITEM)
            if self.polish:
                settled &= sparse.polish(*network, labels, MAX_SWEEPS)
            return labels, settled
        problem = read_only(matrix), threshold, tolerance
        if self.method == "cores":
            labels, settled = sampled_cores(*problem, random, n_threads), True
        else:
            labels, settled = search(*problem, MOVES_PER_ITEM)
        while self.polish:
            excess = np.zeros((labels.max() + 1, len(labels)))
            settled &= polish(*problem, labels, excess, MAX_SWEEPS)
            if self.method != "cores" or not merge_pieces(excess, tolerance, labels):
                break
            del excess
        return labels, settled


def _check_diagonal(
    matrix: Floats, threshold: float, tolerance: float, names: pd.Index | None
) -> None:
    """An item less similar to itself than the threshold would join and leave a cluster forever."""
    item = int(matrix.diagonal().argmin())
    if matrix[item, item] < threshold - tolerance:
        raise ParameterError(
            Parameter("threshold", int(threshold) if threshold.is_integer() else threshold),
            f" is above the similarity of item {describe(item, names)} to itself, "
            f"{matrix[item, item]:g}. Lower the threshold or raise the diagonal. "
            "With negated distances, the threshold is a negated distance too.",
        )
