"""The Iris table and figures of Granell, Gómez and Arenas, with ordinary PCA beside them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA

from benchmarks.timing import report, verify
from gpucore import Multidendrogram, MultiscaleClustering
from gpucore.metrics import pair_jaccard, success_ratio
from gpucore.plot import multidendrogram, scale_profile
from gpucore.runtime.dtypes import Floats

IRIS = load_iris()
INFERRED, ORDINARY = "inferred", "ordinary PCA"
# Success in percent and pair Jaccard. The article's text gives no Jaccard for RB.
PUBLISHED = {"AFG": (94.67, 0.8194), "RB": (90.67, None), "complete linkage": (94.67, 0.8180)}
RB_RANGE, RB_COUNTS, WIDE_RB_RANGE = (0, 4.2), (2, 73), (-50, 1000)

CAVEATS = """\
The preprocessing is inferred. The article says "two principal components", but ordinary PCA does
not give its figures. This does: subtract each row's own mean, take the first two left singular
vectors unscaled, and keep the mean distance on the diagonal. Ordinary PCA has a zero diagonal.
The published AFG and RB scores are the best of several three-cluster partitions, which takes the
true species to pick. `unsupervised_success` is what n_clusters=3 picks without them."""

Models = dict[str, Any]


def published_points() -> Floats:
    """Return the coordinates that reproduce the article."""
    centred = IRIS.data - IRIS.data.mean(axis=1, keepdims=True)
    return np.linalg.svd(centred, full_matrices=False)[0][:, :2]


def run(out: Path, quick: bool) -> None:
    """Check the published figures and draw them. Iris is small, so `quick` changes nothing."""
    points = {INFERRED: published_points(), ORDINARY: PCA(2).fit_transform(IRIS.data)}
    models = {
        INFERRED: _fit(points[INFERRED], "keep"),
        ORDINARY: _fit(points[ORDINARY], "zero"),
    }
    rows = [row for name in models for row in _summaries(name, models[name])]
    report("iris", rows, out, caveats=CAVEATS)
    print(CAVEATS)
    for row in rows:
        if row["preprocessing"] == INFERRED:
            success, jaccard = PUBLISHED[row["method"]]
            holds = row["success"] == success and jaccard in (None, row["jaccard"])
            verify(holds, f"{row['method']} gives the published scores")

    wide = MultiscaleClustering(method="rb", scale_range=WIDE_RB_RANGE, diagonal="keep")
    wide.fit(points[INFERRED])
    scans = [(name, models[name]["RB"]) for name in models] + [(INFERRED, wide)]
    narrow, _, widest = spans = [_span(name, model) for name, model in scans]
    report("iris_rb", spans, out)
    ends = narrow["first_clusters"], narrow["last_clusters"]
    verify(ends == RB_COUNTS, "RB goes from 2 to 73 clusters")
    verify(widest["fewest"] > 1 and widest["most"] < 150, "RB reaches neither 1 nor 150 clusters")

    figures = {
        "points": _draw_points(points),
        "profiles": _draw_profiles(models),
        "scores": _draw_scores(models),
        "tree": _draw_tree(models[INFERRED]["complete linkage"]),
        "wide_rb": _draw_wide_scan(wide),
    }
    for name, figure in figures.items():
        figure.savefig(out / f"iris_{name}.png", dpi=120)


def _fit(points: Floats, diagonal: str) -> Models:
    models = {
        "AFG": MultiscaleClustering(3, diagonal=diagonal),
        "RB": MultiscaleClustering(3, method="rb", scale_range=RB_RANGE, diagonal=diagonal),
        "complete linkage": Multidendrogram(3),
    }
    return {method: model.fit(points) for method, model in models.items()}


def _scored(model: Any, n_clusters: int) -> pd.DataFrame:
    """Return the plateaus with that many clusters, the most successful first."""
    rows = model.profile_[model.profile_["n_clusters"] == n_clusters]
    partitions = [model.labels_at(start) for start in rows["start"]]
    return rows.assign(
        success=[round(100 * success_ratio(IRIS.target, labels), 2) for labels in partitions],
        jaccard=[round(pair_jaccard(IRIS.target, labels), 4) for labels in partitions],
    ).sort_values(["success", "jaccard"], ascending=False)


def _summaries(preprocessing: str, models: Models) -> Iterator[dict[str, Any]]:
    for method, model in models.items():
        rows = _scored(model, 3)
        success, jaccard = PUBLISHED[method] if preprocessing == INFERRED else (None, None)
        yield {
            "preprocessing": preprocessing,
            "method": method,
            **rows.iloc[0][["start", "stop", "success", "jaccard"]],
            "published_success": success,
            "published_jaccard": jaccard,
            "best_of": len(rows),
            "unsupervised_success": round(100 * success_ratio(IRIS.target, model.labels_), 2),
        }


def _span(preprocessing: str, model: MultiscaleClustering) -> dict[str, Any]:
    counts = model.profile_["n_clusters"]
    return {
        "preprocessing": preprocessing,
        "gamma": "{} to {}".format(*model.scale_range),
        "first_clusters": counts.iloc[0],
        "last_clusters": counts.iloc[-1],
        "fewest": counts.min(),
        "most": counts.max(),
    }


def _draw_points(points: dict[str, Floats]) -> Figure:
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    for ax, (name, coordinates) in zip(figure.subplots(1, 2), points.items(), strict=True):
        for code, species in enumerate(IRIS.target_names):
            ax.scatter(*coordinates[IRIS.target == code].T, s=16, label=species)
        ax.set(title=f"Preprocessing: {name}", xlabel="component 1", ylabel="component 2")
    ax.legend()
    return figure


def _draw_profiles(models: dict[str, Models]) -> Figure:
    figure = Figure(figsize=(14, 7.5), layout="constrained")
    for axes, name in zip(figure.subplots(2, 3), models, strict=True):
        for ax, (method, model) in zip(axes, models[name].items(), strict=True):
            scale_profile(model, ax).set_title(f"{method} ({name})")
    return figure


def _draw_scores(models: dict[str, Models]) -> Figure:
    figure = Figure(figsize=(11, 7), layout="constrained")
    figure.suptitle("The most successful partition of each size, picked with the true species")
    for axes, name in zip(figure.subplots(2, 2), models, strict=True):
        best = pd.concat(
            _scored(model, count)[:1].assign(method=method)
            for method, model in models[name].items()
            for count in (2, 3, 4)
        )
        for ax, score, top in zip(axes, ("success", "jaccard"), (100, 1), strict=True):
            table = best.pivot(index="n_clusters", columns="method", values=score)
            table.plot.bar(ax=ax, rot=0, width=0.85, legend=False)
            for bars in ax.containers:
                ax.bar_label(bars, fmt=lambda value: f"{value:g}" if value else "", fontsize=8)
            ax.set(title=f"Preprocessing: {name}", xlabel="clusters", ylabel=score)
            ax.set_ylim(0, 1.05 * top)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _draw_tree(model: Multidendrogram) -> Figure:
    figure = Figure(figsize=(18, 5), layout="constrained")
    multidendrogram(model, ax=figure.subplots()).set_title("Complete linkage")
    return figure


def _draw_wide_scan(model: MultiscaleClustering) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    ax = scale_profile(model, figure.subplots())
    ax.set_xscale("symlog", linthresh=2)
    ax.xaxis.set_major_formatter("{x:g}")
    for extreme in (1, 150):
        ax.axhline(extreme, color="grey", linestyle="--")
    ax.set(title="RB reaches neither 1 nor 150 clusters", ylim=(0.8, 200))
    ax.collections[0].remove()  # the chosen plateau means nothing on so wide a range
    ax.legend(handles=[]).remove()
    return figure
