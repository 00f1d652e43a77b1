"""The multidendrogram against SciPy and fastcluster, and its growth under heavy ties."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import fastcluster
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from benchmarks.timing import measure, report, verify
from gpucore import Multidendrogram
from gpucore.dendrogram.rows import LINKAGES
from gpucore.runtime.dtypes import Floats


def run(out: Path, quick: bool) -> None:
    """Time whole fits, distances included; the rivals get condensed input where ours is square."""
    n_items, trials = (400, 1) if quick else (5000, 3)
    report("dendrogram", list(_against_rivals(n_items, trials)), out)
    report("dendrogram_ties", list(_under_ties(n_items, trials)), out)


def _against_rivals(n_items: int, trials: int) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(0)
    points = {width: rng.normal(size=(n_items, width)) for width in (2, 10, 100)}
    condensed = pdist(points[10])
    cases = [(f"{width} features", "euclidean", X, X) for width, X in points.items()]
    cases.append(("matrix", "precomputed", -squareform(condensed), condensed))
    for name, similarity, X, rival_input in cases:
        for linkage in LINKAGES:
            model = Multidendrogram(linkage=linkage, similarity=similarity)
            ours = measure(partial(model.fit, X), trials)
            scipy = measure(partial(hierarchy.linkage, rival_input, linkage), trials)
            fast = measure(partial(fastcluster.linkage, rival_input, linkage), trials)
            same = np.allclose(model.to_linkage(), scipy.result, rtol=1e-10, atol=0)
            verify(same, f"{linkage} linkage on {name} equals SciPy's")
            yield {
                "input": name,
                "items": n_items,
                "linkage": linkage,
                "gpucore_s": ours.best,
                "scipy_s": scipy.best,
                "fastcluster_s": fast.best,
                "speedup_scipy": scipy.best / ours.best,
                "speedup_fastcluster": fast.best / ours.best,
                "trials": {"gpucore": ours.trials, "scipy": scipy.trials, "fast": fast.trials},
            }


def _tied_points(n_items: int) -> dict[str, Floats]:
    rng, side = np.random.default_rng(0), round(n_items**0.5)
    return {
        "full grid": np.column_stack(np.divmod(np.arange(n_items), side)) / 10,
        "grid with holes": rng.integers(0, 2 * side, (n_items, 2)) / 10,
        "27 distinct points": rng.integers(0, 3, (n_items, 3)) / 10,
    }


def _under_ties(n_items: int, trials: int) -> Iterator[dict[str, Any]]:
    """An exponent of 2 is quadratic growth, from a quarter of the items to all."""
    order = np.random.default_rng(1).permutation(n_items)
    smaller = _tied_points(n_items // 4)
    for name, X in _tied_points(n_items).items():
        for linkage in LINKAGES:
            model = Multidendrogram(linkage=linkage)
            quarter = measure(partial(model.fit, smaller[name]), trials)
            ours = measure(partial(model.fit, X), trials)
            scipy = measure(partial(hierarchy.linkage, X, linkage), trials)
            shuffled = Multidendrogram(linkage=linkage).fit(X[order])
            expected = model.cophenetic_distances()[np.ix_(order, order)]
            same = np.array_equal(shuffled.cophenetic_distances(), expected)
            verify(same, f"{linkage} linkage on {name} does not depend on the input order")
            yield {
                "input": name,
                "items": n_items,
                "linkage": linkage,
                "nodes": len(model.heights_),
                "gpucore_s": ours.best,
                "speedup_scipy": scipy.best / ours.best,
                "exponent": np.log(ours.best / quarter.best) / np.log(4),
                "trials": {"gpucore": ours.trials, "scipy": scipy.trials},
            }
