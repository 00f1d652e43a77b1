"""The one value that every method gives, and that analyses, plots and files take."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.dataset import Dataset
from gpucore.data.inputs.labels import Labels, as_labels
from gpucore.data.inputs.matching import matched_columns, positions
from gpucore.data.inputs.parameters import check_integer, check_number
from gpucore.data.inputs.rapids import is_rapids
from gpucore.data.measures import Measure, Pearson, check_correlation, get_measure
from gpucore.data.preparation import amended, prepare_like
from gpucore.data.samples.model import SampleModel
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.values.families import FAMILY_LEVEL, count_families, module_families
from gpucore.values.graphs import Edges, Graph, SpanningForest
from gpucore.values.members import Clusters, cluster_sizes, relabelled
from gpucore.values.storage import Stored

_KNOWN_COLUMNS = ("is_core", "membership", "sign", "similarity")  # kept from a table of labels


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(Stored):
    """Labels with their names, whatever made them. Get one with `Clustering.of`.

    Attributes
    ----------
    labels : ndarray of int32
        Clusters count from 0, and -1 is unclustered.
    names : pandas.Index or None
    representatives : ndarray of int32 or None
        A position for each cluster, where the method has them.
    unit : str
        What is labelled: "variable" or "item".
    axis : {"columns", "rows"} or None
        Where X holds what is labelled. None for a graph or a similarity matrix.
    measure, min_overlap, preparation
        How analyses correlate the members. They need centred values, so a fit by cosine has
        Pearson's measure here.
    method : str
        The name of the estimator's class, or "labels".
    settings : dict
        Its parameters, with the values used in place of automatic ones.
    cluster_columns, member_columns : dict of arrays
        The method's own columns of `summary` and `variables`.
    forest : SpanningForest or None
    profile : DataFrame or None
        The plateaus, for a method that covers many scales.
    hierarchy : dict or None
        A dendrogram's `children`, `heights`, `ranges` and `leaves`.
    module_tree : ndarray or None
        For `CoreModules`, SciPy's linkage matrix of the modules, at heights of 1 - r.
    refit : estimator or None
        Unfitted, with `settings`; it clusters other samples in the same way.
    cluster_names : pandas.Index or None
        What labels from elsewhere called the clusters, unless that was 0, 1, 2 and so on.
    details : dict
        What else the estimator answers from, such as a tree to cut. No table shows it.

    Examples
    --------
    >>> import pandas as pd
    >>> found = Clustering.of(pd.Series([0, -1, 0], index=["a", "b", "c"]))
    >>> found.summary()["members"].tolist()
    [['a', 'c']]
    """

    labels: Ids
    names: pd.Index | None = None
    representatives: Ids | None = None
    unit: str = "variable"
    axis: str | None = "columns"
    measure: Measure = field(default_factory=Pearson)
    min_overlap: int | str = "auto"
    preparation: SampleModel | None = None
    method: str = "labels"
    settings: dict[str, Any] = field(default_factory=dict)
    cluster_columns: dict[str, Any] = field(default_factory=dict)
    member_columns: dict[str, Any] = field(default_factory=dict)
    forest: SpanningForest | None = None
    profile: pd.DataFrame | None = None
    hierarchy: dict[str, Any] | None = None
    refit: Any = None
    cluster_names: pd.Index | None = None
    details: dict[str, Any] = field(default_factory=dict)
    module_tree: Floats | None = None

    def __post_init__(self) -> None:
        if not self.measure.is_centred:
            object.__setattr__(self, "measure", Pearson(self.measure.signed))

    @classmethod
    def of(
        cls,
        source: Any,
        *,
        similarity: str | None = None,
        signed: bool = False,
        normalize: Any = None,
        covariates: Any = None,
    ) -> "Clustering":
        """Return the clustering of a fitted estimator, or of labels from elsewhere.

        Labels are a Series or dictionary by variable, an array, or a table with a `cluster` column,
        such as that of `extend_clusters`. They are numbers or names; missing and negative ones are
        unclustered. `similarity` and `signed` set the measure, which for labels is Pearson's.

        `normalize` and `covariates` set how analyses prepare their data, in place of what the fit
        did. The covariates are those of the samples to analyse, or False for none.
        """
        if not isinstance(source, Clustering):
            is_model = hasattr(type(source), "to_clustering")
            source = source.to_clustering() if is_model else _from_labels(as_labels(source))
        if similarity is not None or signed:
            check_correlation(name := similarity or source.measure.name)
            source = replace(source, measure=get_measure(name, signed))
        if normalize is None and covariates is None:
            return source
        model = source.preparation or SampleModel("none", source.measure)
        model = amended(model, normalize, covariates)
        return replace(source, preparation=model, measure=model.final_measure)

    def families(self, level: float = FAMILY_LEVEL, n_families: int | None = None) -> "Clustering":
        """Return the broad modules: branches of `module_tree`, with their loose variables.

        The modules of a family correlate at `level` or more on average. With `n_families`, the tree
        is cut into that many instead, or into all modules if they are fewer. A family is
        represented as its largest module is.
        """
        check_number("level", level, -1)
        check_integer("n_families", n_families, 1, (None,))
        if self.module_tree is None or self.representatives is None:
            raise ParameterError(
                "Families are branches of the tree of modules, and this result has none. "
                "Fit CoreModules to get one."
            )
        followed = self.details["followed"]
        count = count_families(self.module_tree, level) if n_families is None else int(n_families)
        count = min(count, self.n_clusters)
        families = module_families(self.module_tree, cluster_sizes(followed), count)
        labels = relabelled(followed, families)
        largest = np.unique(families, return_index=True)[1]  # modules go by falling size
        reasons = self.member_columns["reason"].where(labels < 0, "")
        return replace(
            self,
            labels=labels,
            representatives=self.representatives[largest],
            settings=self.settings | {"family_level": level, "n_families": n_families},
            cluster_columns={"n_modules": np.bincount(families)},
            member_columns={
                "module": self.labels,
                "is_core": self.member_columns["is_core"],
                "reason": reasons,
            },
            module_tree=None,
            details={"samples": self.details["samples"]},
        )

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    @property
    def index(self) -> pd.Index:
        """The members' names, or else their positions."""
        return pd.RangeIndex(len(self.labels)) if self.names is None else self.names

    @property
    def clusters(self) -> pd.Index:
        """The index of every table that has a row or a column for each cluster."""
        if self.cluster_names is not None:
            return self.cluster_names
        return pd.RangeIndex(self.n_clusters, name="cluster")

    def named(self, labels: Ids) -> Any:
        """Call labels what the clusters are called; no cluster is -1, or None among text."""
        if self.cluster_names is None:
            return labels
        names = self.cluster_names.to_numpy()
        return np.append(names, -1 if names.dtype.kind == "i" else np.array(None))[labels]

    def summary(self) -> pd.DataFrame:
        """Return a row for each cluster: its `size`, the method's figures and its `members`."""
        members, offsets = Clusters.of(self.labels)
        named = self.index[members].tolist()
        columns = {"size": np.diff(offsets), **self.cluster_columns}
        if self.representatives is not None:
            chosen = self.index[self.representatives].to_numpy()
            columns = {"size": None, "representative": chosen} | columns
        lists = [named[start:stop] for start, stop in pairwise(offsets)]
        columns["members"] = pd.Series(lists, dtype=object).to_numpy()
        return pd.DataFrame(columns, self.clusters)

    def variables(self) -> pd.DataFrame:
        """Return a row for each variable or item: its name, `cluster` and the method's figures."""
        columns = {self.unit: self.index.to_numpy(), "cluster": self.named(self.labels)}
        if self.representatives is not None:
            columns["is_representative"] = np.zeros(len(self.labels), np.bool_)
            columns["is_representative"][self.representatives] = True
        return pd.DataFrame(columns | self.member_columns)

    def align(self, X: Any) -> Dataset:
        """Pick the members from X: by name if both have names, and otherwise by position."""
        if self.axis is None:
            raise ParameterError(
                "This needs a model fitted on samples by variables, not on a graph or a "
                "similarity matrix."
            )
        table = matched_columns(X, self.names, len(self.labels), self.axis)
        data = replace(prepare_like(table, self.preparation, self.measure), is_cudf=is_rapids(X))
        if len(data.observed) < 2:
            raise ParameterError(f"This needs at least 2 samples, and X has {len(data.observed)}.")
        return data

    def align_edges(self, graph: Graph | SpanningForest) -> Edges:
        """Return a graph's or a forest's edges between positions in `labels`, by the same rule."""
        if graph.n_nodes != len(self.labels):
            raise ParameterError(
                f"The {type(graph).__name__} has {graph.n_nodes:,} nodes, but the model has "
                f"{len(self.labels):,}."
            )
        if self.names is None or graph.names is None or self.names.equals(graph.names):
            return graph.edges
        own = np.argsort(positions(self.names, graph.names)).astype(np.int32)
        u, v = own[graph.u], own[graph.v]
        return Edges(np.minimum(u, v), np.maximum(u, v), graph.weight)

    def is_consistent(self) -> bool:
        """Tell whether positions and lengths agree, which compiled code takes on trust."""
        count, chosen = len(self.labels), self.representatives
        if not _are_within(self.labels, -1, count) or len(self.index) != count:
            return False
        if chosen is not None and not (
            _are_within(chosen, 0, count) and len(chosen) == self.n_clusters
        ):
            return False
        if self.forest is not None and self.forest.n_nodes != count:
            return False
        if self.preparation is not None and not self.preparation.is_for(count):
            return False
        if "loadings" in self.details and not self.details["loadings"].are_for(self.labels):
            return False
        if self.module_tree is not None and not is_linkage(self.module_tree, self.n_clusters):
            return False
        tables = (self.cluster_columns, self.n_clusters), (self.member_columns, count)
        return len(self.clusters) == self.n_clusters and all(
            np.shape(column) in ((), (length,))
            for columns, length in tables
            for column in columns.values()
        )

    def __repr__(self) -> str:
        return f"Clustering({len(self.labels):,} {self.unit}s, n_clusters={self.n_clusters})"


def is_linkage(matrix: Floats, n_leaves: int) -> bool:
    """Tell whether each row of a SciPy linkage matrix joins two unused, earlier nodes."""
    n_joins = max(n_leaves - 1, 0)
    if matrix.shape != (n_joins, 4):
        return False
    nodes = matrix[:, :2]
    is_earlier = nodes.max(axis=1) < n_leaves + np.arange(n_joins)
    return is_earlier.all() and np.array_equal(np.sort(nodes, axis=None), np.arange(2 * n_joins))


def _are_within(ids: Ids, start: int, stop: int) -> bool:
    return ids.dtype.kind == "i" and ids.ndim == 1 and bool(np.all((ids >= start) & (ids < stop)))


def _from_labels(given: Labels) -> Clustering:
    codes, clusters, names, table = given
    columns = {name: table[name].to_numpy() for name in _KNOWN_COLUMNS if name in table}
    if "membership" in columns:
        columns.setdefault("sign", np.sign(np.nan_to_num(columns["membership"])).astype(np.int8))
    chosen = np.flatnonzero(table.get("is_representative", False) & (codes >= 0)).astype(np.int32)
    has_one_each = np.array_equal(np.sort(codes[chosen]), np.arange(len(clusters))) and len(chosen)
    return Clustering(
        codes,
        names,
        chosen[np.argsort(codes[chosen])] if has_one_each else None,
        member_columns=columns,
        cluster_names=None if clusters.equals(pd.RangeIndex(len(clusters))) else clusters,
    )


def used_settings(estimator: Any, **resolved: Any) -> dict[str, Any]:
    """Return a fitted estimator's parameters, less those that only say where it ran."""
    given = estimator.get_params(deep=False) | resolved
    return {name: value for name, value in given.items() if name not in ("client", "n_jobs")}
