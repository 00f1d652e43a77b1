"""The CORE-clustering estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags

from gpucore.backends.interface import METHODS, Groups
from gpucore.core.advice import no_cluster_message
from gpucore.core.clusters import find_clusters, in_order
from gpucore.core.details import Details, describe_clusters
from gpucore.core.opening import open_for
from gpucore.core.significance import significant
from gpucore.core.source import Source
from gpucore.core.summaries import cluster_columns, member_columns, refine_reasons, warn_of_outliers
from gpucore.core.thresholds import resolve_level, resolve_size
from gpucore.data.inputs.parameters import check_choice, check_flag, check_integer, check_number
from gpucore.data.inputs.rapids import is_rapids
from gpucore.data.inputs.tables import record_features
from gpucore.data.measures import Pearson
from gpucore.exceptions import NoClusterWarning, warn
from gpucore.runtime.dtypes import Ids
from gpucore.values.clustering import Clustering, used_settings
from gpucore.values.graphs import Edges, SpanningForest
from gpucore.values.model import Model, fitted, setting


class CoreClustering(Model):
    """Find tight groups of variables, and one real variable to represent each.

    Variables (columns) are the nodes of a graph whose weights are their similarities. Every
    cluster is connected, has τ to 2τ - 1 members and a coherence of at least ξ, where coherence is
    the weakest edge of the cluster's maximum spanning tree. Other variables stay unclustered.
    The method is that of Champion, Brunet, Burcelin, Loubes and Risser, Algorithms 14(2):66, 2021.

    Results are exact, and the same on every back end and thread count: ties between edges go to
    the lower ids. For n samples and p variables, time is O(n p²) and memory O(n p + τ²).

    Parameters
    ----------
    min_cluster_size : int, "auto" or "paper", default="auto"
        τ, at least 2. "auto" is p // 10 kept within 2 to 10; "paper" is p // 10 and at least 10.
    min_coherence : float, "auto" or "paper", default="auto"
        ξ, inclusive. "auto" is the level at which Gaussian noise forms no cluster, and each cluster
        must then pass a significance test on its own values; it needs data rather than a graph.
        A number runs no test. "paper" is the 80th percentile of the weights.
    method : {"hybrid", "standard", "greedy"}, default="hybrid"
        "standard" cuts the spanning forest from its weakest edge until pieces are small enough,
        then drops those below ξ. "hybrid" first removes the edges below ξ, and finds those clusters
        and more. "greedy" merges from the strongest edge and freezes each group that reaches τ.
    similarity : {"pearson", "spearman", "bicor", "cosine", "precomputed"}, default="pearson"
        With "precomputed", X is a dense or sparse square matrix of weights. A `Graph` needs none.
        Both that and "cosine" need a number for `min_coherence`.
    signed : bool, default=False
        Weigh a pair by max(r, 0) instead of |r|.
    normalize : {"none", "auto", "counts", "log"}, default="none"
        Correct raw counts for depth, or log intensities, as `CoreModules` does.
    representative : "center" or None, default="center"
        The member with the lowest total shortest-path distance to the others, an edge being 1/w
        long. None skips the search.
    backend : {"auto", "cpu", "cuda", "rapids"}, default="auto"
        "auto" takes a GPU for device input or a large job. A named back end never falls back.
    min_overlap : int or "auto", default="auto"
        The samples that a pair must share when values are missing. "auto" is half of what a
        typical pair shares, at most 30 and at least min(4, n).
    whole_forest : bool, default=False
        Keep the edges below ξ in `forest_` too. It changes no cluster, and takes longer.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the sampling that speeds up the forest. Clusters do not depend on it.
    n_jobs : int or None, default=-1
        Host threads; -1 is all cores.
    client : dask.distributed.Client or None, default=None
        Shares the correlations among a cluster's workers; a graph or a precomputed matrix has
        none. Clones share the client, and a pickled model leaves it behind.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (p,)
        Clusters count from 0 by falling coherence, then by lowest member; -1 is unclustered.
    representatives_ : ndarray of int32, shape (n_clusters_,)
        Variable indices, or -1 if skipped.
    coherence_ : ndarray of float64, shape (n_clusters_,)
    objective_ : float
        The sum of the coherences.
    forest_ : SpanningForest or None
        The whole forest for "standard" or with `whole_forest`, otherwise its edges of at least ξ.
        None for a sparse graph, which is labelled without one.
    n_clusters_, min_cluster_size_, min_coherence_, backend_
        What was found, and what was used.
    preparation_ : SampleModel or None
        What `normalize` and `covariates` did to the data, if anything.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> model = CoreClustering(min_cluster_size=15).fit(make_simulation((20, 20)).X)
    >>> model.summary()["size"].tolist()
    [20, 20]
    """

    coherence_ = fitted(lambda found: found.cluster_columns["coherence"])
    objective_ = fitted(lambda found: float(found.cluster_columns["coherence"].sum()))
    forest_ = fitted(lambda found: found.forest)
    preparation_ = fitted(lambda found: found.preparation)
    min_cluster_size_ = setting("min_cluster_size")
    min_coherence_ = setting("min_coherence")
    backend_ = setting("backend")

    def __init__(
        self,
        *,
        min_cluster_size: int | str = "auto",
        min_coherence: float | str = "auto",
        method: str = "hybrid",
        similarity: str = "pearson",
        signed: bool = False,
        normalize: str | bool | None = "none",
        representative: str | None = "center",
        backend: str = "auto",
        min_overlap: int | str = "auto",
        whole_forest: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        client: Any = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_coherence = min_coherence
        self.method = method
        self.similarity = similarity
        self.signed = signed
        self.normalize = normalize
        self.representative = representative
        self.backend = backend
        self.min_overlap = min_overlap
        self.whole_forest = whole_forest
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client

    def fit(self, X: Any, y: Any = None, *, covariates: Any = None, groups: Any = None) -> Self:
        """Cluster the columns of an array, frame or sparse matrix, or the nodes of a `Graph`.

        NaN marks a missing value. X is never modified or kept, and `y` is ignored. After a fit to
        cuDF or cuGraph input, tables are cuDF frames wherever cuDF can run. `covariates` has a row
        for each sample and a column for each thing to remove first, such as batch, sex or age.
        `groups` gives each sample's donor, for the test against chance.
        """
        source = self._open(X, covariates, groups)
        with source.backend.running():
            size = resolve_size(self.min_cluster_size, source.n_nodes)
            level = resolve_level(self.min_coherence, source, size)
            found, forest = find_clusters(source, self.method, size, level, self.whole_forest)
            tested = None
            if self.min_coherence == "auto":
                tested = significant(source, found, forest, size, level)
                found = in_order(tested.groups)
            centres = self.representative is not None
            details = describe_clusters(source, found, forest, level, centres)
            if not len(found.coherence):
                why = no_cluster_message(source, forest, self.method, size, level, tested)
                warn(why, NoClusterWarning)
        refine_reasons(details.reasons, source, tested)

        used = {"min_cluster_size": size, "min_coherence": level}
        self._as_cudf = is_rapids(X)
        self._clustering = self._result(source, found, forest, details, used)
        record_features(self, source.n_nodes, source.names)
        warn_of_outliers(details.top_share, self.similarity)
        return self

    def fit_predict(self, X: Any, y: Any = None, **fit_parameters: Any) -> Ids:
        """Fit, and return one label for each variable."""
        return self.fit(X, **fit_parameters).labels_

    @property
    def representatives_(self) -> Ids:
        chosen = self.to_clustering().representatives
        return np.full(self.n_clusters_, -1, np.int32) if chosen is None else chosen

    def summary(self) -> pd.DataFrame:
        """Return a row for each cluster, with variables and samples by name.

        Coherence speaks of paths, so `min_similarity` gives the lowest direct similarity between
        two members too. For data, `top_sample_share` is the share of the cluster's variance that
        the sample `top_sample` holds.
        """
        return super().summary()

    def variables(self) -> pd.DataFrame:
        """Return a row for each variable.

        `sign` and `similarity` relate a member to its representative. `reason` says why a variable
        is unclustered: "constant", "too few samples", "too little overlap" (with most others),
        "too weak" (no similarity reaches ξ), "outside a core", "not significant" or, of counts,
        "too rare".
        """
        return super().variables()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_given = self.similarity == "precomputed"
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = not is_given
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_given
        return tags

    def _open(self, X: Any, covariates: Any = None, groups: Any = None) -> Source:
        """Check every parameter, then hand X to a back end."""
        check_integer("min_cluster_size", self.min_cluster_size, 2, ("auto", "paper"))
        check_number("min_coherence", self.min_coherence, 0, ("auto", "paper"))
        check_choice("method", self.method, METHODS)
        check_choice("representative", self.representative, ("center", None))
        check_flag("whole_forest", self.whole_forest)
        return open_for(self, X, covariates=covariates, groups=groups)

    def _result(
        self,
        source: Source,
        groups: Groups,
        forest: Edges | None,
        details: Details,
        used: dict[str, Any],
    ) -> Clustering:
        """Gather what the fit found; `used` has the values that replaced automatic parameters."""
        is_data, has_centres = source.samples is not None, self.representative is not None
        model = source.model
        used = used | {"normalize": "none" if model is None else model.normalize}
        return Clustering(
            groups.labels,
            source.names,
            details.representatives if has_centres else None,
            axis="columns" if is_data else None,
            measure=source.dataset.measure if is_data else Pearson(),
            min_overlap=getattr(source.weights, "min_overlap", self.min_overlap),
            preparation=model,
            method="CoreClustering",
            settings=used_settings(self, backend=source.backend.name, **used),
            cluster_columns=cluster_columns(groups.coherence, details, source.samples, has_centres),
            member_columns=member_columns(groups.labels, details, has_centres),
            forest=forest and SpanningForest(*forest, source.n_nodes, source.names, self._as_cudf),
            refit=clone(self).set_params(**used),
        )
