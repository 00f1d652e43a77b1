"""The scikit-learn face of CAST."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from gpucore.cast.affinity import polish, search
from gpucore.cast.cores import sampled_cores
from gpucore.cast.pearson import row_correlations
from gpucore.inputs.parameters import check_choice, check_flag, check_number
from gpucore.inputs.square import as_items, read_only
from gpucore.inputs.tables import describe
from gpucore.items import ItemClusterer
from gpucore.measures import Pearson
from gpucore.result import used_settings
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.threads import thread_count

MOVES_PER_ITEM = 100
MAX_SWEEPS = 1000
_TOLERANCE = 1e-10  # relative to the largest self-similarity


class CAST(ItemClusterer):
    """The cluster affinity search technique of Ben-Dor, Shamir and Yakhini (1999).

    Clusters are built one at a time. The item with the highest mean similarity to the open
    cluster joins while that mean reaches `threshold`, and the member with the lowest leaves while
    its mean is below it. Ties go to the lowest index. The number of clusters follows from the
    threshold. Memory is O(N²), and each move takes O(N) time.

    Parameters
    ----------
    threshold : float, default=0.5
        The mean similarity that holds a cluster together; 0.5 suits a 0/1 adjacency matrix.
    method : {"affinity", "cores"}, default="affinity"
        "cores" builds each cluster from the best of ten cores, drawn from a random sample.
    polish : bool, default=True
        Finally move items to the cluster with the largest sum of similarity minus `threshold`,
        until none gains. This repairs early mistakes.
    similarity : {"pearson", "precomputed"}, default="pearson"
        Correlate the rows of X, where a constant row scores 0 with all others; or take X as
        symmetric similarities, where higher is closer and the diagonal reaches `threshold`.
    random_state : int, RandomState or None, default=0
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
    """

    def __init__(
        self,
        threshold: float = 0.5,
        *,
        method: str = "affinity",
        polish: bool = True,
        similarity: str = "pearson",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.threshold = threshold
        self.method = method
        self.polish = polish
        self.similarity = similarity
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X."""
        check_number("threshold", self.threshold)
        check_choice("method", self.method, ("affinity", "cores"))
        check_flag("polish", self.polish)
        check_choice("similarity", self.similarity, ("pearson", "precomputed"))
        random, n_threads = check_random_state(self.random_state), thread_count(self.n_jobs)
        precomputed = self.similarity == "precomputed"
        # The polish holds a row for each cluster, and there can be N of them.
        table = as_items(X, precomputed, "CAST", int(not precomputed) + int(self.polish))
        matrix = table.values if precomputed else row_correlations(table.values, n_threads)
        matrix, threshold = read_only(matrix), float(self.threshold)
        tolerance = _TOLERANCE * float(np.abs(matrix.diagonal()).max())
        _check_diagonal(matrix, threshold, tolerance, table.samples)

        if self.method == "cores":
            labels, settled = sampled_cores(matrix, threshold, tolerance, random, n_threads), True
        else:
            labels, settled = search(matrix, threshold, tolerance, MOVES_PER_ITEM)
        if self.polish:
            excess = np.zeros((labels.max() + 1, len(labels)))
            settled &= polish(matrix, threshold, tolerance, labels, excess, MAX_SWEEPS)
        if not settled:
            message = "CAST reached its limit on moves; some items may fit another cluster better."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._record(table, pd.factorize(labels)[0])
        return self

    def _particulars(self) -> dict[str, Any]:
        return {"settings": used_settings(self), "measure": Pearson(signed=True)}


def _check_diagonal(
    matrix: Floats, threshold: float, tolerance: float, names: pd.Index | None
) -> None:
    """An item less similar to itself than the threshold would join and leave a cluster forever."""
    item = int(matrix.diagonal().argmin())
    if matrix[item, item] < threshold - tolerance:
        raise ValueError(
            f"threshold={threshold:g} is above the similarity of item {describe(item, names)} to "
            f"itself, {matrix[item, item]:g}. Lower the threshold or raise the diagonal. "
            "With negated distances, the threshold is a negated distance too."
        )
