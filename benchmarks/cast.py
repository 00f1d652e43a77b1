"""CAST and sampled cores: recovery of corrupted cliques, and the growth of their time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.timing import measure, report, verify
from gpucore import CAST
from gpucore.cast.affinity import Labels
from gpucore.datasets import make_corrupted_cliques
from gpucore.runtime.dtypes import Floats, Ids

METHODS = ("affinity", "cores")
CLIQUES = {
    "4x250": [250] * 4,
    "8x125": [125] * 8,
    "900, 100": [900, 100],
    "4x512": [512] * 4,
    "8x256": [256] * 8,
    "1024, 512, 4x128": [1024, 512, *[128] * 4],
    "1843, 205": [1843, 205],
}


def run(out: Path, quick: bool) -> None:
    """Score ten graphs for each clique size and noise level, then time doubling sizes."""
    names = ["4x250"] if quick else list(CLIQUES)
    alphas = (0.3, 0.4) if quick else (0.1, 0.2, 0.3, 0.35, 0.4)
    n_graphs = 1 if quick else 10
    rows = [row for name in names for alpha in alphas for row in _recovery(name, alpha, n_graphs)]
    report("cast_recovery", rows, out, graphs_per_row=n_graphs)
    for row in rows:
        verify(row["polished"] >= 0.95, f"a mean adjusted Rand index of 0.95 in {row}")
        if row["alpha"] <= 0.3:
            verify(row["worst"] >= 0.9995, f"an adjusted Rand index of 1.000 in {row}")
            # Noise can cut a node off from most of its clique; the truth is then not the best fit.
            verify(row["exact"] + row["better"] == n_graphs, f"the truth or a better fit in {row}")
    sizes = (256, 512) if quick else (1000, 2000, 4000, 8000)
    report("cast_growth", list(_growth(sizes, 1 if quick else 3)), out)


def _recovery(name: str, alpha: float, n_graphs: int) -> Iterator[dict[str, Any]]:
    """Average the scores, and count the polished partitions by how they compare with the truth.

    `exact` ones equal it. `better` ones disagree with the graph on fewer pairs, `worse` on more.
    """
    scores: dict[str, list[dict[str, float]]] = {method: [] for method in METHODS}
    for seed in range(n_graphs):
        adjacency, truth = make_corrupted_cliques(CLIQUES[name], alpha, seed)
        for method in METHODS:
            model = partial(CAST, method=method, similarity="precomputed")
            raw, polished = (model(polish=on).fit_predict(adjacency) for on in (False, True))
            found = {"raw": raw, "mean_pass": _by_mean(adjacency, raw), "polished": polished}
            score = {key: adjusted_rand_score(truth, labels) for key, labels in found.items()}
            surplus = _disagreements(adjacency, polished) - _disagreements(adjacency, truth)
            scores[method].append({**score, "surplus": surplus})
    for method in METHODS:
        table = pd.DataFrame(scores[method])
        yield {
            "cliques": name,
            "alpha": alpha,
            "method": method,
            **table.drop(columns="surplus").mean(),
            "worst": table["polished"].min(),
            "exact": (table["polished"] == 1).sum(),
            "better": (table["surplus"] < 0).sum(),
            "worse": (table["surplus"] > 0).sum(),
        }


def _by_mean(adjacency: Floats, labels: Labels) -> Labels:
    """The textbook last pass, which the polish replaces: go to the highest mean affinity."""
    members = np.eye(labels.max() + 1)[labels]
    return (adjacency @ members / members.sum(axis=0)).argmax(axis=1)


def _disagreements(adjacency: Floats, labels: Labels | Ids) -> int:
    return int(np.count_nonzero((labels[:, None] == labels) != adjacency))


def _growth(sizes: tuple[int, ...], trials: int) -> Iterator[dict[str, Any]]:
    """An exponent of 2 is quadratic growth since the size before."""
    previous: dict[str, float] = {}
    for n_items in sizes:
        adjacency, truth = make_corrupted_cliques([n_items // 4] * 4, 0.2)
        for method in METHODS:
            model = CAST(method=method, similarity="precomputed")
            timing = measure(partial(model.fit_predict, adjacency), trials)
            verify(adjusted_rand_score(truth, timing.result) == 1, f"{method} finds the cliques")
            yield {
                "items": n_items,
                "method": method,
                "seconds": timing.best,
                "ns_per_pair": 1e9 * timing.best / n_items**2,
                "exponent": np.log2(timing.best / previous[method]) if method in previous else None,
                "trials": timing.trials,
            }
            previous[method] = timing.best
