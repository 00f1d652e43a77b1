"""Check the samples of a study: their depth, their principal components, and what stands out."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, sparse, stats

from gpucore.analysis.design import Design
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.annotations import as_category, listed
from gpucore.data.inputs.matrices import runs
from gpucore.runtime.dtypes import Floats
from gpucore.values.clustering import Clustering

N_COMPONENTS = 3
MAX_SAMPLES = 1500  # of more, such as cells, an even selection gets components and distances
_N_GENES = 2000  # the most variable ones; the others would add mostly noise
_MAX_NAMED = 10
# A sample is far from the rest if its distance is both large and exceptional. One of another
# tissue has some 3 to 11 times the median distance, and sound samples seldom reach twice.
_FAR_RATIO, _FAR_DEVIATIONS = 2.0, 5.0
_LEAST_SAMPLES = 6  # with fewer, the distances have no typical value
# A trait follows depth or a batch if that explains a quarter of it (r = 0.5), beyond chance.
_FOLLOWS_SHARE, _FOLLOWS_P = 0.25, 0.01
_BATCH = re.compile(
    r"batch|flow.?cell|(?<![a-z])(plate|lane|run|chip|slide|pool|site|cent(er|re)|lab|date)(?![a-z])",
    re.IGNORECASE,
)


class SampleChecks(NamedTuple):
    """What a reader should know of the samples before reading about modules."""

    table: pd.DataFrame  # a row for each sample
    explained: Floats  # the share of the variance that each component holds
    outliers: pd.DataFrame  # the rows that lie far from the rest, the farthest first
    is_judged: bool  # whether outliers were looked for
    findings: list[str]  # sentences on those, and on traits that follow depth or a batch

    def p_value(self, trait: pd.Series) -> float:
        """Say how clearly a trait shows in the first two components; the lower, the clearer."""
        return min(_explained(self.table[name].to_numpy(), trait)[1] for name in ("PC1", "PC2"))


def check_samples(
    clustering: Clustering,
    data: Dataset,
    design: Design | None = None,
    batches: pd.DataFrame | None = None,
) -> SampleChecks:
    """Measure each sample as it was given, and place it among the others as the fit saw it.

    `distance` is that to the second nearest sample, as a multiple of its median. So two stray
    samples cannot hide each other, and a group of three or more, such as a tissue, is not named.
    """
    samples = None if data.samples is None else data.samples.to_flat_index()
    table = pd.DataFrame(_totals(data), samples).rename_axis("sample")
    rows = data.observed[spread(len(data.observed), MAX_SAMPLES)]
    values = _most_variable(data.take_rows(rows))
    products = values @ values.T
    scores, explained = _components(products)
    names = [f"PC{k + 1}" for k in range(len(explained))]
    found = np.full((len(table), len(names) + 1), np.nan)
    found[rows] = np.column_stack([scores, _distances(products)])
    table[[*names, "distance"]] = found
    # Rare types of cell lie far from the rest by nature, and no one drops cells by name.
    is_judged = _LEAST_SAMPLES <= len(data.observed) <= MAX_SAMPLES
    distance = table["distance"]
    spread_of_distances = stats.median_abs_deviation(distance.dropna(), scale="normal")
    limit = max(_FAR_RATIO, 1 + _FAR_DEVIATIONS * spread_of_distances)
    table["is_outlier"] = is_judged & (distance > limit)
    outliers = table[table["is_outlier"]].sort_values("distance", ascending=False)
    findings = [_describe_outliers(outliers, clustering)] if len(outliers) else []
    if len(data.observed) < len(table):
        empty = listed(table.index.delete(data.observed))
        findings.append(f"These samples hold no count or value, and are not used: {empty}.")
    if design is not None:
        # Of counts that came normalised and logged, only the genes seen still show depth.
        depth = None if data.depth is None else table.get("depth", table["genes_seen"])
        findings += _describe_confounding(design, depth, batches)
    return SampleChecks(table, explained, outliers, is_judged, findings)


def spread(count: int, limit: int) -> Any:
    """Choose at most `limit` evenly spaced positions, the first among them."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.intp)


def batch_columns(known: pd.DataFrame, adjusted: Iterable[Any] = ()) -> pd.DataFrame:
    """Pick the columns that are headed like a batch, and the categories among the `adjusted`."""
    categories = [name for name in adjusted if name in known and known[name].dtype.kind != "f"]
    names = [name for name in known if name in categories or _BATCH.search(str(name))]
    batches = pd.DataFrame({name: as_category(known[name]) for name in names}, known.index)
    return batches.loc[:, batches.nunique().between(2, len(known) // 2)]


def dominant_samples(clustering: Clustering) -> pd.Series:
    """Name the sample that holds over half of a cluster's variance, for the clusters with one."""
    figures = clustering.cluster_columns
    if "top_sample" not in figures:
        return pd.Series([], dtype=object)
    return pd.Series(figures["top_sample"])[figures["top_sample_share"] > 0.5]


def _describe_outliers(outliers: pd.DataFrame, clustering: Clustering) -> str:
    n_dominated = dominant_samples(clustering).value_counts()
    described = []
    for name, distance in outliers["distance"].head(_MAX_NAMED).items():
        about = f"{distance:.1f} times the usual distance"
        if name in n_dominated:
            about += f"; it dominates {n_dominated[name]:,} of the modules"
        described.append(f"{name!r} ({about})")
    if len(outliers) > _MAX_NAMED:
        described.append(f"and {len(outliers) - _MAX_NAMED:,} more in sample_checks.tsv")
    advice = "If a sample is faulty, leave it out with --drop-samples."
    return f"Far from the other samples: {', '.join(described)}. {advice}"


def _describe_confounding(
    design: Design, depth: pd.Series | None, batches: pd.DataFrame | None
) -> Iterator[str]:
    """Name the traits that follow depth, and those that follow each batch."""
    causes = [] if batches is None else [(repr(name), column) for name, column in batches.items()]
    if depth is not None:
        causes.insert(0, ("sequencing depth", np.log(depth.where(depth > 0)).rename(None)))
    for cause, predictor in causes:
        shares: dict[Any, float] = {}  # of each trait, for the level that follows most closely
        for contrast in design.contrasts:
            share, p_value = _explained(contrast.values, predictor)
            is_itself = contrast.column == predictor.name
            if share >= _FOLLOWS_SHARE and p_value < _FOLLOWS_P and not is_itself:
                shares[contrast.column] = max(share, shares.get(contrast.column, 0.0))
        if shares:
            traits = ", ".join(f"{share:.0%} of {name!r}" for name, share in shares.items())
            effect = f"A module that goes with such a trait may reflect {cause} instead."
            if predictor.name in design.covariates:
                effect = "The tests adjust for it, so they see only the rest."
            yield f"Some traits follow {cause}, which explains {traits}. {effect}"


def _explained(values: Floats, predictor: pd.Series) -> tuple[float, float]:
    """Return R² and the p-value of its F test, for a line or for the means of categories."""
    is_known = ~np.isnan(values) & predictor.notna().to_numpy()
    y, x = pd.Series(values[is_known]), predictor[is_known].reset_index(drop=True)
    n_terms = 1 if x.dtype.kind == "f" else x.nunique() - 1
    n_left = len(y) - n_terms - 1
    if y.nunique() < 2 or x.nunique() < 2 or n_left < 1:
        return 0.0, 1.0
    fitted = x if x.dtype.kind == "f" else y.groupby(x, observed=True).transform("mean")
    share = y.corr(fitted) ** 2 if fitted.nunique() > 1 else 0.0
    return share, stats.beta.sf(share, n_terms / 2, n_left / 2)


def _totals(data: Dataset) -> dict[str, Any]:
    """Return the depth of counts or else the mean, and the genes with a count or else a value."""
    values, (n, p) = data.values, data.shape
    if sparse.issparse(values):
        entries, rows = values.data, values.indices
        total, n_gaps, n_positive = (
            np.bincount(rows, weights, n)
            for weights in (np.nan_to_num(entries), np.isnan(entries), entries > 0)
        )
    else:
        total = np.nansum(values, axis=1, dtype=np.float64)
        n_gaps, n_positive = np.isnan(values).sum(axis=1), (values > data.zero).sum(axis=1)
    genes_seen = (p - n_gaps if data.depth is None else n_positive).astype(int)
    if data.depth is not None and not data.came_logged:
        return {"depth": total, "genes_seen": genes_seen}
    return {"mean": total / np.where(n_gaps < p, p - n_gaps, np.nan), "genes_seen": genes_seen}


def _most_variable(data: Dataset) -> Floats:
    """Return the most variable genes that are not too rare, centred and with 0 in each gap."""
    variances = np.concatenate([pd.DataFrame(data.block(run)).var() for run in runs(*data.shape)])
    if data.is_rare is not None:
        variances[data.is_rare] = 0
    block = pd.DataFrame(data.block(np.argsort(-variances, kind="stable")[:_N_GENES]), dtype=float)
    return (block - block.mean()).fillna(0).to_numpy()


def _components(products: Floats) -> tuple[Floats, Floats]:
    """Return the samples' scores on the first components, and each one's share of the variance."""
    n = len(products)
    variances, vectors = linalg.eigh(products, subset_by_index=(max(n - N_COMPONENTS, 0), n - 1))
    variances, vectors = variances[::-1].clip(0), vectors[:, ::-1]
    signs = np.sign(vectors[abs(vectors).argmax(axis=0), range(len(variances))])
    return vectors * signs * np.sqrt(variances), variances / (np.trace(products) or 1.0)


def _distances(products: Floats) -> Floats:
    lengths = np.diag(products)
    squares = np.sort(lengths[:, None] + lengths - 2 * products, axis=1)
    distances = np.sqrt(squares[:, min(2, len(lengths) - 1)].clip(0))  # column 0 is the sample
    return distances / (np.median(distances) or np.inf)
