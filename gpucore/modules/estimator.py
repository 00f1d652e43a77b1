"""The estimator of whole modules."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpucore.backends.interface import Correlation
from gpucore.core.advice import no_cluster_message
from gpucore.core.forest import at_least, source_forest
from gpucore.core.report import refine_reasons, warn_of_outliers
from gpucore.core.significance import significant
from gpucore.core.source import REASONS, TOO_WEAK, USABLE, Source, open_source
from gpucore.data.inputs.anndata import obs_covariates
from gpucore.data.inputs.arrays import library
from gpucore.data.inputs.parameters import check_flag, check_integer, check_number
from gpucore.data.inputs.rapids import is_rapids, returned_table
from gpucore.data.inputs.tables import record_features
from gpucore.data.measures import check_correlation
from gpucore.data.preparation import Recipe
from gpucore.exceptions import NoClusterWarning, warn
from gpucore.modules.cores import core_levels, find_cores
from gpucore.modules.scoring import Scorer
from gpucore.modules.search import Modules, grow_modules
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.values.clustering import Clustering, used_settings
from gpucore.values.graphs import Graph, SpanningForest
from gpucore.values.storage import Stored


class CoreModules(Stored, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Find whole modules of correlated variables, each with one real variable to represent it.

    Tight cores are read off the maximum spanning forest and tested against chance. Cores with like
    eigengenes (first principal components) merge, and other variables join the module whose
    eigengene they follow. Modules have any size, and variables that follow none stay unassigned.

    Results are the same on every back end and thread count. For n samples and p variables, time is
    O(n p²) and memory O(n p). Sparse data stays sparse.

    Parameters
    ----------
    min_cluster_size : int, default=4
        τ, the fewest members of a core. Raise it to 20 or 30 for a few broad modules.
    min_coherence : float or "auto", default="auto"
        "auto" keeps the cores that pass a significance test. A number keeps, with no test, those
        that are connected by similarities of at least that much.
    similarity : {"pearson", "spearman", "bicor"}, default="pearson"
    signed : bool, default=True
        Only positive correlations count. With False, a module also holds its mirror image.
    normalize : {"auto", "counts", "log", "none"}, default="auto"
        "counts" corrects raw counts for sequencing depth and logs them, and "log" logs
        intensities. "auto" chooses from the values, and warns if it changes them.
    backend, min_overlap, whole_forest, random_state, n_jobs, client
        As in `CoreClustering`.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (p,)
        Modules count from 0 by falling size, then by lowest member; -1 is unassigned.
    representatives_ : ndarray of int32, shape (n_clusters_,)
        The centre of each module's most coherent core.
    preparation_ : Recipe or None
        What was done to the data; print it to read that in words. None if nothing was.
    forest_ : SpanningForest
        Its edges of at least `min_coherence_`, or all of them with `whole_forest`.
    n_clusters_, normalize_, min_coherence_, backend_
        What was found, and what was used. `min_coherence_` is the lowest level for any core.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from gpucore.datasets import make_modules
    >>> X, planted = make_modules(100, 800)
    >>> model = CoreModules().fit(X[:90])
    >>> model.n_clusters_ == int(planted.max()) + 1
    True
    >>> model.transform(X[90:]).shape == (10, model.n_clusters_)
    True
    """

    def __init__(
        self,
        *,
        min_cluster_size: int = 4,
        min_coherence: float | str = "auto",
        similarity: str = "pearson",
        signed: bool = True,
        normalize: str | bool | None = "auto",
        backend: str = "auto",
        min_overlap: int | str = "auto",
        whole_forest: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        client: Any = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_coherence = min_coherence
        self.similarity = similarity
        self.signed = signed
        self.normalize = normalize
        self.backend = backend
        self.min_overlap = min_overlap
        self.whole_forest = whole_forest
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client

    def fit(self, X: Any, y: Any = None, *, covariates: Any = None) -> Self:
        """Find the modules among the columns of an array, frame or sparse matrix.

        NaN marks a missing value. X is never modified, and `y` is ignored. `covariates` has a row
        for each sample and a column for each thing to remove, such as batch, sex or age. Its rows
        are matched by name if both tables have names.
        """
        source, size = self._open(X, covariates), int(self.min_cluster_size)
        weights = source.weights
        assert isinstance(weights, Correlation)
        recipe = source.recipe or Recipe("none", weights.measure)
        with source.backend.running():
            levels = core_levels(source, size, self.min_coherence)
            floor = float(levels.min())
            forest = source_forest(source, 0.0 if self.whole_forest else floor)
            cores, tested = find_cores(at_least(forest, floor), source.n_nodes, size, levels), None
            if self.min_coherence == "auto":
                tested = significant(source, cores, forest, size, floor)
                cores = tested.groups
            found, loadings = grow_modules(source, cores, recipe)
            if not len(cores.coherence):
                why = no_cluster_message(source, forest, "hybrid", size, float(levels[0]), tested)
                warn(why, NoClusterWarning)

        self.labels_, self.representatives_ = found.labels, found.representatives
        self.n_clusters_ = self._n_features_out = len(found.representatives)
        self.preparation_, self.normalize_ = source.recipe, recipe.normalize
        self.min_coherence_, self.backend_ = floor, source.backend.name
        self.forest_ = SpanningForest(*forest, source.n_nodes, source.names, is_rapids(X))
        self._found, self._samples, self._overlap = found, source.samples, weights.min_overlap
        self._recipe, self._loadings = recipe, loadings
        self._reasons = np.where(source.status == USABLE, np.int8(TOO_WEAK), source.status)
        refine_reasons(self._reasons, source, tested)
        self._reasons[found.labels >= 0] = USABLE
        record_features(self, source.n_nodes, source.names)
        warn_of_outliers(found.top_share, self.similarity)
        return self

    def transform(self, X: Any, covariates: Any = None) -> Floats:
        """Return each sample's score on each module, on the fitted loadings and scale.

        For the fitted samples these are the eigengenes. Each sample is scored by itself, so one is
        enough. Named columns may come in any order, and up to half of the modules' members may be
        absent. If the fit had `covariates`, new samples need theirs.
        """
        check_is_fitted(self)
        scorer = Scorer(self._recipe, self.forest_.names, self._found.labels, self._loadings)
        return scorer.scores(X, obs_covariates(X, covariates))

    def fit_transform(self, X: Any, y: Any = None, *, covariates: Any = None) -> Floats:
        """Fit, and return the eigengenes as samples by modules."""
        return self.fit(X, covariates=covariates).transform(X)

    def fit_predict(self, X: Any, y: Any = None, *, covariates: Any = None) -> Ids:
        """Fit, and return one label for each variable."""
        return self.fit(X, covariates=covariates).labels_

    def to_clustering(self) -> Clustering:
        """Return the result as the value that analyses, plots and files take."""
        check_is_fitted(self)
        used = {"normalize": self.normalize_, "min_coherence": self.min_coherence_}
        return Clustering(
            np.array(self.labels_, np.int32),
            self.forest_.names,
            self.representatives_,
            measure=self._recipe.final_measure,
            min_overlap=self._overlap,
            preparation=self.preparation_,
            method="CoreModules",
            settings=used_settings(self, backend=self.backend_, **used),
            cluster_columns=_module_columns(self._found, self._samples),
            member_columns=_member_columns(self._found, self._reasons),
            forest=self.forest_,
            refit=clone(self).set_params(normalize=self.normalize_),
        )

    def summary(self) -> pd.DataFrame:
        """Return a row for each module.

        `core_size` counts the members of its `n_cores` cores, and `coherence` is that of the most
        coherent. `variance_explained` is the mean squared kME of its members. `top_sample_share` is
        the share of its variance that the sample `top_sample` holds.
        """
        return returned_table(self.to_clustering().summary(), self.forest_.as_cudf)

    def variables(self) -> pd.DataFrame:
        """Return a row for each variable.

        `membership` is its kME: its correlation with its module's eigengene. `reason` says why it
        is unassigned, with the words of `CoreClustering.variables`.
        """
        return returned_table(self.to_clustering().variables(), self.forest_.as_cudf)

    def __sklearn_clone__(self) -> Self:
        twin = type(self)(**self.get_params(deep=False))  # a client cannot be deep-copied
        for name in vars(self).keys() & {"_sklearn_output_config", "_metadata_request"}:
            setattr(twin, name, deepcopy(getattr(self, name)))
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _open(self, X: Any, covariates: Any) -> Source:
        """Check every parameter, then prepare X and hand it to a back end."""
        check_integer("min_cluster_size", self.min_cluster_size, 2)
        check_number("min_coherence", self.min_coherence, 0, ("auto",))
        check_correlation(self.similarity)
        check_flag("whole_forest", self.whole_forest)
        if isinstance(X, Graph) or library(X) == "cugraph":
            raise TypeError(
                "CoreModules needs samples by variables, since a graph has no eigengenes. "
                "CoreClustering takes graphs."
            )
        passed = self.get_params(deep=False)
        for name in ("min_cluster_size", "min_coherence", "whole_forest"):
            del passed[name]
        return open_source(X, covariates=covariates, **passed)


def _module_columns(found: Modules, samples: pd.Index) -> dict[str, Any]:
    labels, kme = found.labels, found.membership
    is_known, count = ~np.isnan(kme), len(found.n_cores)
    explained = np.bincount(labels[is_known], kme[is_known] ** 2, count)
    return {
        "core_size": np.bincount(labels[found.is_core], minlength=count),
        "n_cores": found.n_cores,
        "coherence": found.coherence,
        "variance_explained": explained / np.bincount(labels[is_known], minlength=count),
        "top_sample": samples[found.top_sample].to_numpy(),
        "top_sample_share": found.top_share,
    }


def _member_columns(found: Modules, reasons: Any) -> dict[str, Any]:
    return {
        "is_core": found.is_core,
        "membership": found.membership,
        "sign": np.where(found.membership < 0, np.int8(-1), found.labels >= 0),
        "reason": pd.CategoricalIndex(pd.Categorical.from_codes(reasons, REASONS)),
    }
