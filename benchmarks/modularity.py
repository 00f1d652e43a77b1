"""Signed modularity against igraph and leidenalg: one scale of 2,000 points, and Iris's profile."""

import contextlib
import io
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import igraph
import leidenalg
import numpy as np
from scipy.spatial.distance import pdist, squareform

from benchmarks.iris import published_points
from benchmarks.timing import measure, report, verify
from gpucore import MultiscaleClustering, modularity
from gpucore.runtime.dtypes import Floats

# Method, r, γ, and the best Q known for 2,000 points.
CASES = (("afg", 0, 1, 0.36439322), ("afg", 1000, 1, 0.57655457), ("rb", 0, 2.5, 0.47419430))
TOLERANCE = 1e-5

Run = Callable[[], list[int]]


def run(out: Path, quick: bool) -> None:
    """Time our whole fit from the matrix, and only the optimisation of the peers' ready graphs."""
    report("modularity", list(_single_scales(quick)), out)
    report("modularity_profile", [_iris_profile(quick)], out)


def _blob_weights(n_points: int) -> Floats:
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 4, (8, 2))
    distances = pdist(centres[np.arange(n_points) % 8] + rng.normal(size=(n_points, 2)))
    return squareform(1 - distances / distances.mean())


def _single_scales(quick: bool) -> Iterator[dict[str, Any]]:
    n_points, trials = (200, 1) if quick else (2000, 5)
    W = _blob_weights(n_points)
    for method, full_r, gamma, best_known in CASES:
        r = full_r * n_points / 2000
        scale = r if method == "afg" else gamma
        model = MultiscaleClustering(method=method, scale=scale, similarity="precomputed")
        positive, negative = np.maximum(W, 0) + r * np.eye(n_points), np.maximum(-W, 0)
        timings = {
            "gpucore": measure(partial(model.fit_predict, W), trials),
            "igraph": measure(_igraph(positive, negative, gamma), min(trials, 3), warm=False),
            "leidenalg": measure(_leidenalg(positive, negative, gamma), 1, warm=False),
        }
        found = {name: modularity(W, timing.result, r, gamma) for name, timing in timings.items()}
        best = max(found.values()) if quick else best_known
        verify(found["gpucore"] >= best - TOLERANCE, f"{method} at {scale} reaches Q = {best}")
        for name, timing in timings.items():
            verify(found[name] >= 0.95 * best, f"{name} optimised the same function")
            yield {
                "points": n_points,
                "method": method,
                "scale": scale,
                "library": name,
                "seconds": timing.best,
                "gpucore_speedup": timing.best / timings["gpucore"].best,
                "clusters": len(set(timing.result)),
                "below_best_q": best - found[name],
                "trials": timing.trials,
            }


def _igraph(positive: Floats, negative: Floats, gamma: float) -> Run:
    """igraph's own modularity is unsigned, but CPM at resolution 0 maximises any sum over pairs."""
    B = sum(
        sign * (part - gamma * np.outer(part.sum(1), part.sum(0)) / part.sum())
        for sign, part in ((1, positive), (-1, negative))
    )
    graph, weights = igraph.Graph.Full(len(positive)), squareform(B, checks=False).tolist()

    def optimise() -> list[int]:
        random.seed(0)
        return graph.community_leiden("CPM", weights, resolution=0).membership

    return optimise


def _layer(weights: Floats) -> igraph.Graph:
    """leidenalg counts a self loop twice."""
    halved = weights - np.diag(weights.diagonal() / 2)
    return igraph.Graph.Weighted_Adjacency(halved, mode="upper")


def _leidenalg(positive: Floats, negative: Floats, gamma: float) -> Run:
    """Two layers of opposite sign give signed modularity. The partitions serve for one run."""
    layers = [
        leidenalg.RBConfigurationVertexPartition(
            _layer(part), weights="weight", resolution_parameter=gamma
        )
        for part in (positive, negative)
    ]
    optimiser = leidenalg.Optimiser()
    optimiser.set_rng_seed(0)

    def optimise() -> list[int]:
        optimiser.optimise_partition_multiplex(layers, layer_weights=[1, -1])
        return layers[0].membership

    return optimise


def _iris_profile(quick: bool) -> dict[str, Any]:
    """leidenalg's profile takes no negative weights, so it scans γ on the positive part."""
    distances = pdist(published_points()[:: 5 if quick else 1])
    W = distances.mean() - squareform(distances)
    model = MultiscaleClustering(similarity="precomputed")
    ours = measure(partial(model.fit, W), 1 if quick else 3)

    graph, optimiser = _layer(np.maximum(W, 0)), leidenalg.Optimiser()
    optimiser.set_rng_seed(0)
    kind = leidenalg.RBConfigurationVertexPartition
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bar cannot be turned off
        scan = partial(optimiser.resolution_profile, graph, kind, (0, 5), weights="weight")
        peer = measure(scan, 1, warm=False)

    counts, starts = model.profile_["n_clusters"], model.profile_["start"]
    verify((counts.iloc[0], counts.iloc[-1]) == (1, len(W)), "the profile spans 1 to N clusters")
    for r in np.linspace(starts.iloc[1], starts.iloc[-1], 20):
        alone = MultiscaleClustering(scale=r, similarity="precomputed").fit(W).modularity_
        scanned = modularity(W, model.labels_at(r), r)
        verify(scanned >= alone - TOLERANCE, f"the profile matches a fit at r = {r}")
    return {
        "points": len(W),
        "gpucore_s": ours.best,
        "gpucore_plateaus": len(counts),
        "leidenalg_s": peer.best,
        "leidenalg_plateaus": len(peer.result),
        "speedup": peer.best / ours.best,
        "trials": {"gpucore": ours.trials, "leidenalg": peer.trials},
    }
