"""The paper's three simulations: R scores and hubs found, beside spectral and Louvain."""

import random
import warnings
from pathlib import Path

import igraph
import numpy as np
import pandas as pd
from matplotlib.patches import Patch
from sklearn.cluster import spectral_clustering

from benchmarks.figures import panels
from benchmarks.timing import report
from gpucore import CoreClustering, similarity_matrix
from gpucore.datasets import make_simulation
from gpucore.metrics import r_score

# With ξ = 0, "hybrid" is "standard".
METHODS = ("standard", "greedy", "spectral", "Louvain")
_NOISE = (0.25, 0.5, 1.0, 1.5)
# Title: τ, the parameter that varies, its values, and the groups' sizes.
STUDIES = {
    "2 groups of 20": (15, "alpha", _NOISE, lambda rng: (20, 20)),
    "5 groups of 7": (5, "alpha", _NOISE, lambda rng: (7,) * 5),
    "5 groups of 50 to 100": (
        50,
        "n_samples",
        (5, 10, 15, 30),
        lambda rng: rng.integers(50, 101, 5),
    ),
}


def run(out: Path, quick: bool) -> None:
    trials = []
    for study, (size, varied, values, draw_sizes) in STUDIES.items():
        for value in values:
            for seed in range(2 if quick else 30):
                sizes = draw_sizes(np.random.default_rng(seed))
                data = make_simulation(sizes, **{varied: value}, random_state=seed)
                case = {"study": study, "varied": varied, "value": value}
                trials += [case | _score(data, method, size, seed) for method in METHODS]
    scores = pd.DataFrame(trials)
    cases = scores.groupby(["study", "varied", "value", "method"], sort=False)
    table = cases.agg(median_R=("R", "median"), share_of_hubs_found=("hubs", "mean"))
    report("paper_simulations", table.reset_index().to_dict("records"), out)
    _draw(scores, out / "paper_simulations.png")


def _score(data: tuple, method: str, size: int, seed: int) -> dict:
    X, truth, hubs = data
    if method in ("standard", "greedy"):
        model = CoreClustering(min_cluster_size=size, min_coherence=0, method=method).fit(X)
        found = np.isin(hubs, model.representatives_).mean()
        return {"method": method, "R": r_score(truth, model.labels_), "hubs": found}
    W = similarity_matrix(X) - np.eye(X.shape[1])
    if method == "spectral":
        with warnings.catch_warnings(action="ignore"):
            labels = spectral_clustering(W, n_clusters=len(hubs), random_state=seed)
    else:
        random.seed(seed)  # igraph draws from Python's generator
        graph = igraph.Graph.Weighted_Adjacency(W, mode="undirected")
        labels = graph.community_multilevel(weights="weight").membership
    return {"method": method, "R": r_score(truth, labels), "hubs": np.nan}


def _draw(scores: pd.DataFrame, path: Path) -> None:
    with panels(path, len(STUDIES)) as axes:
        for ax, (study, (_, varied, values, _)) in zip(axes, STUDIES.items(), strict=True):
            for k, method in enumerate(METHODS):
                rows = scores[(scores["study"] == study) & (scores["method"] == method)]
                colour = {"color": f"C{k}"}
                ax.boxplot(
                    [rows["R"][rows["value"] == value] for value in values],
                    positions=np.arange(len(values)) + 0.2 * k - 0.3,
                    widths=0.16,
                    boxprops=colour,
                    whiskerprops=colour,
                    capprops=colour,
                    medianprops=colour | {"linewidth": 2.5},
                    flierprops={"markeredgecolor": f"C{k}", "markersize": 3},
                )
            ax.set_xticks(range(len(values)), values)
            ax.set(title=study, xlabel=varied, ylabel="R score", ylim=(0, 1.03))
        handles = [Patch(color=f"C{k}", label=method) for k, method in enumerate(METHODS)]
        axes[0].legend(handles=handles, loc="lower left", frameon=False)
