"""The scikit-learn face of the multidendrogram."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform

from gpucore.data.inputs.matching import matched_columns
from gpucore.data.inputs.parameters import check_choice, check_integer, check_number
from gpucore.data.inputs.tables import Table
from gpucore.data.measures import Pearson
from gpucore.data.preparation import prepare_like
from gpucore.dendrogram.rows import LINKAGES, n_limbs
from gpucore.dendrogram.tree import build_tree
from gpucore.exceptions import ParameterError
from gpucore.pairwise import ItemClusterer, check_count, check_exclusive, warn_of_count
from gpucore.pairwise.distances import (
    MAX_FEATURES_ON_DEMAND,
    Distances,
    fill_row,
    from_samples,
    from_similarity,
)
from gpucore.pairwise.reading import (
    as_samples,
    as_similarity,
    item_order,
    matrix_shape,
    prepared_rows,
)
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.memory import require_memory
from gpucore.runtime.threads import thread_count
from gpucore.values.clustering import used_settings
from gpucore.values.model import fitted, setting

_HIERARCHY = ("children", "heights", "ranges", "leaves")


class Multidendrogram(ItemClusterer):
    """Agglomerative clustering that merges tied clusters at once, whatever the input order.

    Each step finds the smallest rounded distance between clusters, links all pairs at that
    distance, and makes one node of each connected group (Fernández and Gómez, 2008). Without
    ties this is the ordinary dendrogram. Time and memory are O(N²), with any number of ties.

    Parameters
    ----------
    n_clusters : int, optional
        Cut into this many clusters. Where ties skip the count, warn and take the next one below.
    scale : float, optional
        Cut at this height. With neither this nor `n_clusters`, the cut is the one that lasts
        over the longest range of heights, leaving out 1 and N clusters.
    linkage : {"complete", "single", "average"}, default="complete"
        The distance between clusters: the largest, smallest or mean one between their items.
    digits : int, optional
        Distances tie when equal to this many decimals; by default, to 12 significant digits.
    similarity : {"euclidean", "precomputed"}, default="euclidean"
        Whether X holds samples, or symmetric similarities where higher is closer. Heights are then
        the largest diagonal entry minus the similarity: 1 - r for correlations, and D for -D.
        A `Graph` is always read as similarities.
    normalize : {"none", "auto", "counts", "log"}, default="none"
        As in `CoreClustering`: the rows are samples, and their counts are corrected for depth.
    n_jobs : int, default=-1
        Threads for the distances between wide samples. Results do not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (N,)
        Clusters, numbered in order of their first items.
    n_clusters_ : int
    scale_ : float
        The height of the cut that gave `labels_`.
    profile_ : DataFrame
        A row per partition, which holds for `start <= height < stop`, with `n_clusters` and
        `persistence = stop - start`. The last row is one cluster, and never stops.
    children_ : list of lists
        The children of each node, lowest node first. Items are 0 to N - 1, and node i is N + i.
    heights_, ranges_ : ndarray of shape (n_nodes,)
        Each node's height, and how far above it the largest distance between its children lies.
    leaves_ : ndarray of shape (N,)
        The items in an order in which no branches cross.
    names_ : pandas.Index or None
        The items' names, if X was a frame.
    preparation_ : SampleModel or None
        What `normalize` and `covariates` did to the data, if anything.

    Examples
    --------
    >>> model = Multidendrogram().fit([[0], [1], [2], [4], [7], [8]])
    >>> model.labels_.tolist(), model.children_
    ([0, 0, 0, 1, 2, 2], [[0, 1, 2], [4, 5], [6, 3, 7]])
    """

    scale_ = setting("scale")
    profile_ = fitted(lambda found: found.profile)
    children_ = fitted(lambda found: found.hierarchy["children"])
    heights_ = fitted(lambda found: found.hierarchy["heights"])
    ranges_ = fitted(lambda found: found.hierarchy["ranges"])
    leaves_ = fitted(lambda found: found.hierarchy["leaves"])

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        scale: float | None = None,
        linkage: str = "complete",
        digits: int | None = None,
        similarity: str = "euclidean",
        normalize: str | bool | None = "none",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_clusters = n_clusters
        self.scale = scale
        self.linkage = linkage
        self.digits = digits
        self.similarity = similarity
        self.normalize = normalize
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, covariates: Any = None) -> Self:
        """Build the tree of the rows of X, and cut it, with any `covariates` removed first."""
        self._check_parameters()
        table = self._read(X, n_limbs(self.linkage))
        check_count(self.n_clusters, len(table.values))
        data = self._prepare(X, table, covariates)
        distances = self._distances(X, prepared_rows(data))
        tree = build_tree(distances, self.linkage, self.digits)
        profile = tree.profile()
        scale = self._chosen_scale(profile, distances.n_items)
        self._record(
            X,
            data,
            tree.cut(scale),
            settings=used_settings(self, scale=scale),
            profile=profile,
            hierarchy={name: getattr(tree, name) for name in _HIERARCHY},
            details={"tree": tree},
        )
        return self

    def labels_at(self, scale: float) -> NDArray[np.intp]:
        """Return the clusters formed by the nodes of height `scale` or less."""
        if scale != np.inf:
            check_number("scale", scale, 0)
        return self.to_clustering().details["tree"].cut(scale)

    def to_linkage(self) -> Floats:
        """Return a SciPy linkage matrix, where a node of k children is k - 1 rows of one height."""
        return self.to_clustering().details["tree"].linkage_matrix()

    def cophenetic_distances(self) -> Floats:
        """Return the N x N matrix of the heights at which two items first share a cluster."""
        linkage = self.to_linkage()
        n_items = len(self.leaves_)
        require_memory(12 * n_items**2, f"The cophenetic matrix of {n_items:,} items")
        return squareform(cophenet(linkage)) if n_items > 1 else np.zeros((1, 1))

    def cophenetic_correlation(self, X: Any) -> float:
        """Correlate the cophenetic distances with those in X, the input of `fit`.

        Items and features are matched by name. The result is NaN where either set of distances
        is constant.
        """
        linkage = self.to_linkage()
        n_items = len(self.leaves_)
        distances = self._distances(X, self._matched(X))
        if distances.n_items != n_items:
            raise ParameterError(
                f"X has {distances.n_items} rows, but the tree has {n_items} leaves."
            )
        if len(self.heights_) < 2:
            return np.nan
        row, observed, stop = np.empty(n_items), np.empty(n_items * (n_items - 1) // 2), 0
        for item in range(n_items - 1):
            fill_row(distances, item, row)
            start, stop = stop, stop + n_items - item - 1
            observed[start:stop] = row[item + 1 :]
        return float(np.corrcoef(observed, cophenet(linkage))[0, 1])

    def _check_parameters(self) -> None:
        check_integer("n_clusters", self.n_clusters, 1, [None])
        check_number("scale", self.scale, 0, [None])
        check_choice("linkage", self.linkage, LINKAGES)
        check_integer("digits", self.digits, 0, [None])
        check_choice("similarity", self.similarity, ("euclidean", "precomputed"))
        check_exclusive(self, "n_clusters", "scale")

    def _read(self, X: Any, n_matrices: int) -> Table:
        if self._is_square(X):
            return as_similarity(X, "Multidendrogram", n_matrices, thread_count(self.n_jobs))
        shape = matrix_shape(X)
        stores_distances = shape is not None and shape[1] > MAX_FEATURES_ON_DEMAND
        return as_samples(X, "Multidendrogram", n_matrices + stores_distances)

    def _distances(self, X: Any, values: Floats) -> Distances:
        if self._is_square(X):
            return from_similarity(values)
        return from_samples(values, thread_count(self.n_jobs))

    def _matched(self, X: Any) -> Floats:
        """Return the values of X with the fitted items and features, in their fitted order."""
        if self._is_square(X):
            values, _, names = self._read(X, 3)
            order = item_order(self.names_, names, "X")
            return np.ascontiguousarray(values[order][:, order])
        features = getattr(self, "feature_names_in_", None)
        table = matched_columns(
            X, None if features is None else pd.Index(features), self.n_features_in_
        )
        table = table._replace(values=self._read(table.values, 3).values)
        rows = prepared_rows(prepare_like(table, self.preparation_, Pearson()))
        return rows[item_order(self.names_, table.samples, "X")]

    def _chosen_scale(self, profile: pd.DataFrame, n_items: int) -> float:
        if self.scale is not None:
            return float(self.scale)
        start, counts = profile["start"].to_numpy(), profile["n_clusters"].to_numpy()
        if self.n_clusters is None:
            proper = (counts > 1) & (counts < n_items)
            lengths = np.where(proper, profile["persistence"], 0)
            return float(start[::-1][lengths[::-1].argmax()])  # of equals, the fewest clusters
        row = int((counts <= self.n_clusters).argmax())
        if counts[row] != self.n_clusters:
            warn_of_count("Tied distances leave no cut", self.n_clusters, counts[row])
        return float(start[row])
