"""The paper's yeast study: both algorithms, the first 30 samples alone, and spectral clustering."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import spectral_clustering

from benchmarks.checks import check_data_fit
from benchmarks.figures import panels
from benchmarks.timing import measure, report
from gpucore import CoreClustering, maximum_spanning_forest, similarity_matrix
from gpucore.datasets import fetch_yeast

SIZE, LEVEL = 30, 0.75


def run(out: Path, quick: bool) -> None:
    genes = fetch_yeast(subset=True)
    rows, clusters, models = [], {}, {}
    for method in ("standard", "greedy"):
        for n in (77, 30):
            X = genes.to_numpy()[:n]
            model = CoreClustering(min_cluster_size=SIZE, min_coherence=LEVEL, method=method)
            timing = measure(partial(model.fit, X), 1 if quick else 5)
            check_data_fit(model, X)
            name, models[method, n] = f"{method}, {n} samples", model
            clusters[name] = model.summary()["size"], model.coherence_
            centres = model.representatives_
            rows.append(
                _row(name, *clusters[name], timing.best)
                | {
                    "also_clustered_with_77": (models[method, 77].labels_[centres] >= 0).sum(),
                    "representatives": " ".join(genes.columns[centres]),
                }
            )

    X = genes.to_numpy()
    count = models["greedy", 77].n_clusters_
    spectral = partial(spectral_clustering, similarity_matrix(X), n_clusters=count, random_state=0)
    timing = measure(spectral, 1, warm=False)
    coherence = [maximum_spanning_forest(X[:, timing.result == k]).weight[-1] for k in range(count)]
    name = "spectral, 77 samples"
    clusters[name] = np.bincount(timing.result), np.array(coherence)
    report("paper_yeast", [*rows, _row(name, *clusters[name], timing.best)], out)

    with panels(out / "paper_yeast.png", 1, width=7) as (ax,):
        for (name, points), marker in zip(clusters.items(), "o+sx^", strict=True):
            ax.scatter(*points, label=name, marker=marker, alpha=0.8)
        ax.axhline(LEVEL, color="0.6", linestyle=":")
        ax.set(title="Yeast, a point for each cluster", xlabel="genes", ylabel="coherence")
        ax.legend(loc="center right")


def _row(name: str, sizes: np.ndarray, coherence: np.ndarray, seconds: float) -> dict:
    return {
        "run": name,
        "clusters": len(sizes),
        "genes": sizes.sum(),
        "lowest_coherence": coherence.min(),
        "median_coherence": np.median(coherence),
        "seconds": seconds,
    }
