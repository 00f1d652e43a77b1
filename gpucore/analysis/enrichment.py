"""Test whether a cluster holds more of a gene set than chance would give it."""

from collections.abc import Collection, Mapping
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from gpucore.analysis.multiple_testing import ADJUSTMENTS, adjusted
from gpucore.analysis.naming import named_clustering
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.annotations import listed, variable_symbols
from gpucore.data.inputs.parameters import check_choice
from gpucore.data.inputs.spellings import GENES, as_text, match_names, without_repeats
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Flags
from gpucore.runtime.messages import Parameter
from gpucore.values.clustering import Clustering

# Below this share of the measured genes, and of those in the sets, matches are accidents.
_LEAST_SHARED = 0.05
# A fit never looks at these. In the universe, they would make any set of expressed genes enriched.
_SET_ASIDE = ("constant", "too few samples", "too little overlap", "too rare")


class MatchedSets(NamedTuple):
    """Gene sets in terms of the measured genes. Several variables may measure one gene."""

    names: pd.Index
    genes: pd.Index
    gene_of: Any  # for each variable; -1 if it measures none
    members: sparse.csr_array  # genes by sets
    description: str


def gene_set_enrichment(
    model: Any,
    X: Any,
    gene_sets: Mapping[Any, Collection[Any]],
    *,
    gene_names: Any = None,
    adjust: str = "fdr",
) -> pd.DataFrame:
    """Test each cluster for over-representation of each gene set, by the hypergeometric law.

    The universe is the genes that could have joined a cluster: those that vary in X, less those
    that the fit set aside, as it does counts that are too rare to correlate. A gene with several
    probes counts once. Sets are matched to the variables' names or to `gene_names`, whichever
    finds more genes. Versions, letter case and punctuation need not agree.

    Parameters
    ----------
    model, X
        As in `eigengenes`.
    gene_sets : mapping
        From the name of each set to its genes, as `read_gmt` gives.
    gene_names : Series or mapping, optional
        From each variable to its gene's symbol.
    adjust : {"fdr", "bonferroni"}, default="fdr"
        The correction over all pairs of a cluster and a set that has a measured gene.

    Returns
    -------
    DataFrame
        A row for each `cluster` and `gene_set` that share a gene, with each cluster's best first:
        the counts `overlap`, `cluster_size`, `set_size` and `universe`, then `fold_enrichment`,
        `p_value` (one-sided), `p_adjusted`, and the shared `genes`, by symbol if they have one.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> X, labels, _ = make_simulation((20, 20))
    >>> found = gene_set_enrichment(labels, X, {"late": range(25, 40), "odd": range(1, 40, 2)})
    >>> found.query("p_adjusted < 0.05")[["cluster", "gene_set", "overlap"]].values.tolist()
    [[1, 'late', 15]]
    """
    check_choice("adjust", adjust, ADJUSTMENTS)
    clustering = named_clustering(model, X)
    data = clustering.align(X)
    sets = match_sets(gene_sets, data.variables, variable_symbols(gene_names, data.variables))
    return data.returned(enrichment_tests(clustering, data, sets, adjust))


def match_sets(gene_sets: Any, variables: pd.Index, symbols: pd.Index | None) -> MatchedSets:
    """Find the identifiers that the sets use. This needs no fit."""
    if not isinstance(gene_sets, Mapping) or any(isinstance(s, str) for s in gene_sets.values()):
        raise ParameterError(
            Parameter("gene_sets"), " must map names to lists of genes. read_gmt reads a GMT file."
        )
    entries, named = pd.factorize(pd.Index(as_text(chain(*gene_sets.values())), object))
    if not len(named):
        raise ParameterError(Parameter("gene_sets"), " holds no gene.")
    kinds = {"name": without_repeats(as_text(variables), named)}
    if symbols is not None:
        kinds["symbol"] = as_text(symbols)
    # Where one kind holds most of the sets' genes as written, the other need not be searched.
    plain = {kind: names for kind, names in kinds.items() if named.isin(names).mean() > 0.5}
    matches = {kind: match_names(names, named, GENES) for kind, names in (plain or kinds).items()}
    counts = {kind: len(set(match.positions) - {-1}) for kind, match in matches.items()}
    kind = max(counts, key=counts.__getitem__)
    (positions, how), shared = matches[kind], counts[kind]
    # Variables that match one entry are one gene. The others go by their own names.
    own = pd.Index(kinds[kind], object)
    gene_of, keys = pd.factorize(own.where(positions < 0, named[positions]).where(own != ""))
    if shared < _LEAST_SHARED * min(len(keys), len(named)):
        ours = [list(filter(None, names))[:3] for names in kinds.values()]
        raise ParameterError(
            Parameter("gene_sets"),
            f" uses other identifiers than the data: it has genes such as {listed(named[:3])}, and "
            f"the data has {listed(chain(*ours))}. They share {shared:,} of {len(named):,}. Give ",
            Parameter("gene_names"),
            " to translate the data's names, or use sets with the same identifiers.",
        )
    found = keys.get_indexer(named)
    found[found < 0] = match_names(named[found < 0], keys, GENES).positions  # a second spelling
    set_of = np.repeat(np.arange(len(gene_sets)), [len(genes) for genes in gene_sets.values()])
    members = _incidence(found[entries], set_of, (len(keys), len(gene_sets)))
    codes, first = np.unique(gene_of, return_index=True)
    description = (
        f"The {len(gene_sets):,} gene sets hold {shared:,} of the data's {len(keys):,} genes, "
        f"matched by {kind}" + (f" ({how})." if how else ".")
    )
    names = pd.Index(list(gene_sets), tupleize_cols=False)
    shown = pd.Index(kinds["name"])
    if symbols is not None:
        shown = symbols.where(symbols.notna(), shown)
    return MatchedSets(names, shown[first[codes >= 0]], gene_of, members, description)


def enrichment_tests(
    clustering: Clustering, data: Dataset, sets: MatchedSets, adjust: str = "fdr"
) -> pd.DataFrame:
    """Return the table of `gene_set_enrichment`."""
    measured = sets.gene_of[could_join(clustering, data) & (sets.gene_of >= 0)]
    is_measured = np.bincount(measured, minlength=len(sets.genes)) > 0
    held = _incidence(clustering.labels, sets.gene_of, (clustering.n_clusters, len(sets.genes)))
    set_sizes, cluster_sizes = is_measured @ sets.members, np.diff(held.indptr)

    clusters, chosen, genes = _shared_genes(held, sets)
    overlap = np.array([len(shared) for shared in genes], np.int64)

    counts = {
        "overlap": overlap,
        "cluster_size": cluster_sizes[clusters],
        "set_size": set_sizes[chosen],
    }
    table = pd.DataFrame({"cluster": clusters, "gene_set": sets.names[chosen], **counts})
    table["universe"] = universe = int(is_measured.sum())
    table["fold_enrichment"] = overlap * universe / table["cluster_size"] / table["set_size"]
    table["p_value"] = p_values = _upper_tail(table[list(counts)], universe)
    n_tests = np.count_nonzero(cluster_sizes) * np.count_nonzero(set_sizes)
    table["p_adjusted"] = adjusted(p_values, adjust, int(n_tests) - len(table))
    table["genes"] = [", ".join(shared) for shared in genes]
    table = table.sort_values(["cluster", "p_value"], ignore_index=True)
    return table.assign(cluster=clustering.named(table["cluster"].to_numpy()))


def could_join(clustering: Clustering, data: Dataset) -> Flags:
    """Mark the variables that had a chance of being in a cluster."""
    is_candidate = _varies(data.values)
    if data.is_rare is not None:
        is_candidate &= ~data.is_rare
    if "reason" in clustering.member_columns:
        is_candidate &= ~pd.Index(clustering.member_columns["reason"]).isin(_SET_ASIDE)
    return is_candidate | (clustering.labels >= 0)


def _shared_genes(held: sparse.csr_array, sets: MatchedSets) -> tuple[Any, Any, list[list[str]]]:
    """Return the cluster, the set and the genes of each pair that shares any."""
    cluster_of, gene_of = held.nonzero()
    entry, set_of = sets.members[gene_of].nonzero()  # one for each cluster, gene and set
    pairs = cluster_of[entry].astype(np.int64) * len(sets.names) + set_of
    order = np.argsort(pairs, kind="stable")
    pairs, starts = np.unique(pairs[order], return_index=True)
    genes = sets.genes[gene_of[entry[order]]].tolist()
    clusters, chosen = np.divmod(pairs, len(sets.names))
    return clusters, chosen, [genes[a:b] for a, b in pairwise([*starts.tolist(), len(genes)])]


def _upper_tail(counts: pd.DataFrame, universe: int) -> Any:
    """Work out each distinct triple of counts once: SciPy's exact tail is slow."""
    overlap, drawn, marked = counts.drop_duplicates().to_numpy().T
    tails = stats.hypergeom.sf(overlap - 1, universe, marked, drawn)
    return np.minimum(tails, 1.0)[counts.groupby(list(counts), sort=False).ngroup()]


def _incidence(rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_array:
    """Return 1 for each pair that is listed, however often; pairs with -1 are left out."""
    kept = (rows >= 0) & (columns >= 0)
    return sparse.csr_array((kept[kept], (rows[kept], columns[kept])), shape).astype(np.int64)


def _varies(values: Any) -> Any:
    if sparse.issparse(values):
        return (values.nanmax(axis=0).toarray() > values.nanmin(axis=0).toarray()).ravel()
    return np.fmax.reduce(values) > np.fmin.reduce(values)
