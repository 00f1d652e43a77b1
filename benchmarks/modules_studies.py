"""What default modules show of real studies, beside WGCNA's stored modules and one NMF."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from gpucore import CoreModules, eigengenes
from gpucore.datasets.store import find_local
from gpucore.io import read_gmt
from gpucore.metrics import set_recovery

Row = dict[str, Any]

# For each study, its files' suffix, and the column and level of each treatment or trait.
BULK: dict[str, tuple[str, dict[str, Any]]] = {
    "macrophage": ("tsv", {"IFNg": 1, "salmonella": 1}),
    "airway": ("csv", {"dex": "treated"}),
    "cerebellum": ("csv", {"sex": "Male"}),
    "pickrell": ("tsv", {"gender": "male"}),
}
# Programmes of blood cells, model-labelled. Each counts as found if its markers share a module.
PROGRAMMES = {
    "interferon": ("ISG15", "IFIT1"),
    "B cells": ("CD79A", "MS4A1"),
    "plasma cells": ("MZB1",),
    "NK": ("NKG7", "GZMB"),
    "CD8": ("CD8A", "CD8B"),
    "CD14 monocytes": ("S100A8", "CD14"),
    "CD16 monocytes": ("FCGR3A", "MS4A7"),
    "dendritic cells": ("FSCN1", "CCL22"),
    "platelets": ("PPBP", "PF4"),
    "heat shock": ("HSPA1A", "HSPB1"),
    "ER stress": ("HSPA5", "MANF"),
    "chemokines": ("CCL3", "CCL4"),
    "cell cycle": ("TOP2A", "CDK1"),
}


def regulon_rows(species: list[str]) -> Iterator[Row]:
    for name in species:
        if (path := _data(f"regulons/{name}.tsv.gz")) is None:
            continue
        X, sets = _table(path).T, read_gmt(path.with_name(f"{name}.gmt"))
        results = {"CoreModules": pd.Series(CoreModules().fit_predict(X), X.columns)}
        if (peer := _wgcna(path, name)) is not None:
            results["WGCNA, modules of 20 or more (default)"] = peer["min20"]
            results["WGCNA, modules of 5 or more"] = peer["min5"]
        for method, labels in results.items():
            row = {"data": name, "method": method, "modules": int(labels.max()) + 1}
            row |= {"assigned": (labels >= 0).mean(), **set_recovery(sets, labels)._asdict()}
            yield row | {"sets": len(sets)}


def bulk_rows(names: list[str]) -> Iterator[Row]:
    for name in names:
        suffix, traits = BULK[name]
        if (path := _data(f"studies/{name}_counts.{suffix}.gz")) is None:
            continue
        X, samples = _table(path).T, _table(path.with_name(f"{name}_samples.{suffix}"))
        model = CoreModules().fit(X)
        row = {"data": name, "set_aside": model.preparation_.n_rare, "modules": model.n_clusters_}
        row["families"] = model.families().n_clusters
        for trait, level in traits.items():
            yield row | {"trait": trait, "best_r": _best_r(model, X, samples[trait] == level)}


def liver_rows() -> Iterator[Row]:
    path = _data("matrices/FemaleLiver_datExpr.tsv.gz")
    if path is None or (peer := _wgcna(path, "liver")) is None:
        return
    X, theirs = _table(path), peer["module"]
    weight = _table(path.with_name("FemaleLiver_datTraits.tsv.gz"))["weight_g"]
    for method, found in (("families", CoreModules().fit(X).families()), ("WGCNA", theirs)):
        labels = getattr(found, "labels", theirs[X.columns])
        row = {"data": "females", "method": method, "clusters": labels.max() + 1}
        row["ari_to_wgcna"] = adjusted_rand_score(theirs[X.columns], labels)
        yield row | {"weight_r": _best_r(found, X, weight)}

    males, peer = _data("studies/liver_male.tsv.gz"), _wgcna(path, "liver_consensus")
    if males is not None and peer is not None:
        both = pd.concat([X, _table(males)])
        found = CoreModules().fit(both, cohorts=both.index.isin(X.index)).families()
        row = {"data": "both sexes", "method": "consensus families", "clusters": found.n_clusters}
        yield row | {
            "ari_to_wgcna": adjusted_rand_score(peer["consensus"][X.columns], found.labels)
        }


def cell_rows(names: list[str], with_peer: bool = True) -> Iterator[Row]:
    for name in names:
        if (path := _data(f"cells/{name}.h5ad")) is None:
            continue
        import anndata

        cells = anndata.read_h5ad(path)
        model, types = CoreModules().fit(cells), cells.obs["cell_type"]
        row = {"data": name, "modules": model.n_clusters_}
        row["programmes"] = len(programmes_found(pd.Series(model.labels_, cells.var_names)))
        row["by_chance"] = _chance_modules(model, cells)
        row["mean_auc"] = mean_auc(model.transform(cells), types)
        if with_peer:
            row["nmf_auc"] = mean_auc(nmf_scores(cells.X), types)
        yield row


def programmes_found(labels: pd.Series) -> set[int]:
    """Return the distinct modules that each hold all the markers of some programme."""
    modules = [labels.reindex(list(markers), fill_value=-1) for markers in PROGRAMMES.values()]
    return {int(each.iloc[0]) for each in modules if each.nunique() == 1} - {-1}


def mean_auc(scores: Any, types: pd.Series) -> float:
    """Return the best AUC that any one score gives for a cell type, averaged over the types."""
    ranks = pd.DataFrame(stats.rankdata(scores, axis=0))
    by_type = ranks.groupby(types.to_numpy())
    sizes = by_type.size()
    auc = by_type.mean().sub((sizes + 1) / 2, axis=0).div(len(ranks) - sizes, axis=0)
    return float(auc.max(axis=1).mean())


def nmf_scores(counts: Any) -> Any:
    """Factorise the 2,000 most variable genes into 20 programmes, as scanpy's users would."""
    return factorise(variable_logs(counts))


def variable_logs(counts: Any) -> Any:
    """Return the log counts of the 2,000 most variable genes."""
    counts = sparse.csr_array(counts, dtype=np.float32)
    logs = sparse.csc_array(counts * (1e4 / counts.sum(axis=1))[:, None]).log1p()
    variance = logs.power(2).mean(axis=0) - logs.mean(axis=0) ** 2
    return logs[:, np.argsort(-variance)[:2000]]


def factorise(logs: Any) -> Any:
    """Return the cells' scores on 20 factors."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return NMF(20, random_state=0).fit_transform(logs)


def _chance_modules(model: CoreModules, cells: Any) -> int:
    """Count the modules that do not replicate.

    In one half of the cells, their genes correlate at under a quarter of what they do in the other.
    """
    data, count = model.to_clustering().align(cells), 0
    for module in range(model.n_clusters_):
        genes = pd.DataFrame(data.block(np.flatnonzero(model.labels_ == module)[:30]))
        is_pair = ~np.eye(genes.shape[1], dtype=bool)
        halves = [genes[first::2].corr().fillna(0).to_numpy()[is_pair].mean() for first in (0, 1)]
        count += min(halves) < max(halves) / 4
    return int(count)


def _best_r(model: Any, X: pd.DataFrame, trait: pd.Series) -> float:
    return float(eigengenes(model, X).corrwith(trait.astype(float)).abs().max())


def _data(name: str) -> Path | None:
    if (path := find_local(name)) is None:
        print(f"Skipped: GPUCORE_DATA lacks {name}")
    return path


def _table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="," if ".csv" in path.suffixes else "\t", index_col=0)


def _wgcna(data: Path, name: str) -> pd.DataFrame | None:
    """Read WGCNA's stored modules from the folder `expected`, beside the data's."""
    path = data.resolve().parents[2] / "expected" / f"wgcna_{name}.tsv.gz"
    return _table(path) - 1 if path.exists() else None
