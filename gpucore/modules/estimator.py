"""The estimator of whole modules."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags

from gpucore.backends.interface import Clusters
from gpucore.core.advice import no_cluster_message
from gpucore.core.forest import at_least
from gpucore.core.opening import open_for
from gpucore.core.source import (
    FAMILY_ONLY,
    NOT_IN_EVERY_COHORT,
    OUTSIDE_A_CORE,
    REASONS,
    TOO_WEAK,
    USABLE,
    Source,
)
from gpucore.core.summaries import refine_reasons, warn_of_outliers
from gpucore.data.inputs.parameters import check_flag, check_integer, check_number
from gpucore.data.inputs.rapids import is_rapids
from gpucore.data.inputs.tables import record_features
from gpucore.data.measures import check_correlation
from gpucore.data.samples.model import SampleModel
from gpucore.exceptions import NoClusterWarning, ParameterError, warn
from gpucore.modules.cohorts import cohort_codes, with_cohorts
from gpucore.modules.loadings import describe_modules
from gpucore.modules.scoring import Scorer
from gpucore.modules.search import Cores, Found, Settings, find_modules
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.values.clustering import Clustering, used_settings
from gpucore.values.families import FAMILY_LEVEL
from gpucore.values.graphs import SpanningForest, is_graph
from gpucore.values.model import Model, fitted, setting


class CoreModules(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model):
    """Find whole modules of correlated variables, each with one real variable to represent it.

    A module is the set of variables that measure one hidden factor. Tight cores are read off the
    maximum spanning forest and tested against chance. Cores that measure one factor merge, and
    other variables join the module that they follow. With many samples, the search is repeated in
    what the modules leave unexplained. `families` gives the broad modules.

    Results are the same on every back end and thread count. For n samples and p variables, time is
    O(n p²) and memory O(n p). Sparse data stays sparse.

    Parameters
    ----------
    min_cluster_size : int, default=4
        τ, the fewest members of a core.
    min_coherence : float or "auto", default="auto"
        "auto" keeps the cores that pass a significance test. A number keeps, with no test, those
        that are connected by similarities of at least that much.
    similarity : {"pearson", "spearman", "bicor"}, default="pearson"
    signed : bool, default=True
        Only positive correlations count. With False, a module also holds its mirror image.
    normalize : {"auto", "counts", "log", "none"}, default="auto"
        "counts" corrects counts, TPM or shares for depth, logs them and sets the rarest aside.
        "log" logs intensities. "auto" chooses from the values, and warns if it changes them.
    backend, min_overlap, whole_forest, random_state, n_jobs, client
        As in `CoreClustering`.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (p,)
        Modules count from 0 by falling size, then by lowest member; -1 is unassigned.
    representatives_ : ndarray of int32, shape (n_clusters_,)
        The centre of each module's most coherent core.
    preparation_ : SampleModel or None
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

    representatives_ = fitted(lambda found: found.representatives)
    forest_ = fitted(lambda found: found.forest)
    preparation_ = fitted(lambda found: found.preparation)
    _n_features_out = fitted(lambda found: found.n_clusters)
    normalize_ = setting("normalize")
    min_coherence_ = setting("min_coherence")
    backend_ = setting("backend")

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

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        covariates: Any = None,
        groups: Any = None,
        cohorts: Any = None,
    ) -> Self:
        """Find the modules among the columns of an array, frame or sparse matrix.

        NaN marks a missing value. X is never modified, and `y` is ignored. The other arguments have
        a row for each sample, matched by name if both sides have names, or name columns of an
        AnnData's `obs`.

        Parameters
        ----------
        covariates
            A column for each thing to remove, such as batch, sex or age.
        groups
            The donor of each sample, where donors gave several. A module must then hold within
            the donors, or among their means.
        cohorts
            The cohort of each sample. Their means are removed, and only consensus modules are
            kept: those that hold in each cohort.
        """
        source = self._open(X, with_cohorts(X, covariates, cohorts), groups)
        codes = None if cohorts is None else cohort_codes(source)
        settings = Settings(
            int(self.min_cluster_size), self.min_coherence, self.whole_forest, codes
        )
        self._as_cudf = is_rapids(X)
        with source.backend.running():
            found, cores = find_modules(source, settings)
            self._clustering = self._result(source, found, cores, codes)
            if not len(found.representatives):
                warn(_why_none(source, found, cores, settings.size), NoClusterWarning)
        record_features(self, source.n_nodes, source.names)
        warn_of_outliers(self._clustering.cluster_columns["top_sample_share"], self.similarity)
        return self

    def transform(self, X: Any, covariates: Any = None, cohorts: Any = None) -> Floats:
        """Return each sample's score on each module, on the fitted loadings and scale.

        For the fitted samples these are the eigengenes. Each sample is scored by itself, so one is
        enough. Named columns may come in any order, and up to half of the modules' members may be
        absent. If the fit had `covariates` or `cohorts`, new samples need theirs; with
        `covariates=False` they are scored as if theirs were average. A dense array on a GPU gives
        one.
        """
        found = self.to_clustering()
        model = found.preparation or SampleModel("none", found.measure)
        scorer = Scorer(model, found.names, found.labels, found.details["loadings"])
        return scorer.scores(X, with_cohorts(X, covariates, cohorts), self.n_jobs, self.client)

    def fit_transform(self, X: Any, y: Any = None, **fit_parameters: Any) -> Floats:
        """Fit, and return the eigengenes as samples by modules."""
        return self.fit(X, **fit_parameters).transform(X)

    def fit_predict(self, X: Any, y: Any = None, **fit_parameters: Any) -> Ids:
        """Fit, and return one label for each variable."""
        return self.fit(X, **fit_parameters).labels_

    def families(self, level: float = FAMILY_LEVEL, n_families: int | None = None) -> Clustering:
        """Return the broad modules, for any analysis or plot. See `Clustering.families`."""
        return self.to_clustering().families(level, n_families)

    def summary(self) -> pd.DataFrame:
        """Return a row for each module.

        `family` is its number in `families()`. `core_size` counts the members of its `n_cores`
        cores, and `coherence` is that of the one that holds the representative.
        `variance_explained` is the mean squared kME of its members. `top_sample_share` is the share
        of its variance that the sample `top_sample` holds.
        """
        return super().summary()

    def variables(self) -> pd.DataFrame:
        """Return a row for each variable.

        `membership` is its kME: its correlation with its module's eigengene. `reason` says why it
        is in no module; it may still be in a `family`.
        """
        return super().variables()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _open(self, X: Any, covariates: Any, groups: Any) -> Source:
        """Check every parameter, then prepare X and hand it to a back end."""
        check_integer("min_cluster_size", self.min_cluster_size, 2)
        check_number("min_coherence", self.min_coherence, 0, ("auto",))
        check_correlation(self.similarity)
        check_flag("whole_forest", self.whole_forest)
        if is_graph(X):
            raise ParameterError(
                "CoreModules needs samples by variables, since a graph has no eigengenes. "
                "CoreClustering takes graphs."
            )
        return open_for(self, X, covariates=covariates, groups=groups)

    def _result(
        self, source: Source, found: Found, cores: Cores, cohorts: Ids | None
    ) -> Clustering:
        membership, loadings = describe_modules(source, found.labels, found.representatives)
        normalize = "none" if source.model is None else source.model.normalize
        used = {"normalize": normalize, "min_coherence": float(cores.levels.min())}
        modules = Clustering(
            found.labels,
            source.names,
            found.representatives,
            measure=source.dataset.measure,
            min_overlap=source.correlation.min_overlap,
            preparation=source.model,
            method="CoreModules",
            settings=used_settings(self, backend=source.backend.name, **used),
            cluster_columns=_module_columns(source, found, membership),
            member_columns={
                "is_core": found.is_core,
                "membership": membership,
                "sign": np.where(membership < 0, np.int8(-1), found.labels >= 0),
                "reason": _reasons(source, found, cores),
            },
            forest=SpanningForest(*cores.forest, source.n_nodes, source.names, self._as_cudf),
            refit=clone(self).set_params(normalize=normalize),
            details={
                "loadings": loadings,
                "followed": found.followed,
                "samples": {"groups": source.groups, "cohorts": cohorts},
            },
            module_tree=found.tree,
        )
        family = modules.families().labels
        return replace(
            modules,
            cluster_columns={"family": family[found.representatives]} | modules.cluster_columns,
            member_columns={"family": family} | modules.member_columns,
        )


def _module_columns(source: Source, found: Found, membership: Floats) -> dict[str, Any]:
    groups = Clusters.of(found.labels)
    kme = membership[groups.members]
    top_sample, top_share = np.empty(0, np.int32), np.empty(0)
    if len(kme):
        top_sample, top_share = source.correlation.top_samples(groups)
    n_known = groups.totals(np.isfinite(kme).astype(np.float64))
    assert source.samples is not None
    return {
        "core_size": np.bincount(found.labels[found.is_core]),
        "n_cores": found.n_cores,
        "coherence": found.coherence,
        "variance_explained": groups.totals(np.nan_to_num(kme**2)) / n_known,
        "top_sample": source.samples[top_sample].to_numpy(),
        "top_sample_share": top_share,
    }


def _reasons(source: Source, found: Found, cores: Cores) -> pd.CategoricalIndex:
    reasons = np.where(source.status == USABLE, np.int8(TOO_WEAK), source.status)
    strong = at_least(cores.forest, cores.levels[0])
    reasons[strong.u] = reasons[strong.v] = OUTSIDE_A_CORE
    reasons[found.followed >= 0] = FAMILY_ONLY
    refine_reasons(reasons, source, cores.tested)
    reasons[found.is_inconsistent] = NOT_IN_EVERY_COHORT
    reasons[found.labels >= 0] = USABLE
    return pd.CategoricalIndex(pd.Categorical.from_codes(reasons, REASONS))


def _why_none(source: Source, found: Found, cores: Cores, size: int) -> str:
    if found.is_inconsistent.any():
        return "No module holds in every cohort. Fit each cohort alone to see what it has."
    level = float(cores.levels[0])
    return no_cluster_message(source, cores.forest, "hybrid", size, level, cores.tested)
