"""Write the samples of a release: `python tests/stored/write.py FOLDER`, with it installed."""

import json
import pickle
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import views

import gpucore
from gpucore import CAST, CoreClustering, CoreModules, CoreSelector, Graph
from gpucore import Multidendrogram as Tree
from gpucore import MultiscaleClustering as Multiscale


def write_inputs(folder):
    """Shallow counts of unequal depth, so that a trend in depth remains after dividing by it."""
    rng, n, p = np.random.default_rng(0), views.N_FITTED + 4, 32
    days = np.tile([0, 3, 10, 24], n // 4)
    sheet = pd.DataFrame({"age": rng.normal(50, 9, n).round(1), "batch": rng.choice([*"abc"], n)})
    sheet["day"] = pd.Timestamp("2021-03-01") + pd.to_timedelta(days, "D")
    logs = np.tile(np.append(np.full(12, 3.0), np.linspace(-1.5, 2.5, p - 12)), (n, 1))
    logs[:, :12] += np.repeat(rng.normal(size=(n, 2)), 6, axis=1)
    logs += np.column_stack([sheet.age / 50 - 1, sheet.batch == "a", days / 24]) @ rng.normal(
        0, 0.3, (3, p)
    )
    counts = pd.DataFrame(rng.poisson(np.exp(logs + rng.normal(size=(n, 1)))))
    table = pd.concat([sheet, counts.add_prefix("g")], axis=1).add_prefix("s", axis=0)
    table.to_csv(folder / "inputs.csv")


def fitted_modules(inputs):
    models, scores = {}, {}
    for name, (kind, columns, parameters) in views.MODULES.items():
        X, new, covariates, new_covariates = inputs.split(kind, columns)
        model = CoreModules(**{"min_coherence": 0.5} | parameters).fit(X, covariates=covariates)
        models[name] = model
        scores[name] = {
            "new": model.transform(new, new_covariates).tolist(),
            "fitted": model.transform(X, covariates).tolist(),
        }
        print(name, model.n_clusters_, model.preparation_)
    return models, scores


def other_values(inputs):
    counts, _, covariates, _ = inputs.split("counts", ["age", "batch"])
    X = inputs.split("logs", [])[0]
    rows, r = X.iloc[:10, :5], X.iloc[:, :14].corr().abs()
    u, v = np.nonzero(np.triu(r.to_numpy(), 1) > 0.6)
    graph = Graph.from_edges(u, v, r.to_numpy()[u, v], names=r.index)
    small = {"min_cluster_size": 4}
    core = CoreClustering(min_coherence=0.5, normalize="counts", **small)
    return {
        "graph": graph,
        "bare graph": Graph.from_edges([0, 1, 2], [1, 2, 4]),
        "forest": gpucore.maximum_spanning_forest(graph),
        "core": CoreClustering(**small).fit(X),
        "core of counts": core.fit(counts, covariates=covariates),
        "core without representatives": CoreClustering(
            min_coherence=0.7, representative=None, similarity="bicor", signed=True, **small
        ).fit(X.to_numpy()),
        "core without clusters": CoreClustering(min_coherence=0.9999, **small).fit(X),
        "core of a graph": CoreClustering(min_coherence=0.6, **small).fit(graph),
        "core of a matrix": CoreClustering(
            min_coherence=0.6, similarity="precomputed", **small
        ).fit(r),
        "unfitted": CoreModules(similarity="spearman"),
        "selector": CoreSelector(0.8, **small).fit(X.assign(site="a")).set_output(),
        "selector of representatives": CoreSelector(0.7, keep="representatives", **small).fit(
            X.to_numpy()
        ),
        "cast": CAST(0.7, similarity="spearman").fit(X.T),
        "cast of a graph": CAST(0.5).fit(graph),
        "tree": Tree(3, linkage="average").fit(rows),
        "tree of a matrix": Tree(similarity="precomputed", digits=1).fit(r),
        "scales": Multiscale().fit(rows),
        "one scale": Multiscale(method="rb", scale=1.0).fit(graph),
        "sweep": gpucore.sweep(X, [4, 6], [0.7, "auto"]),
        "greedy sweep": gpucore.sweep(graph, [3, 4], [0.6, 0.8], method="greedy"),
        "labels": gpucore.Clustering.of(pd.Series(["x", None, "y", "x"], [*"abcd"])),
    }


def main(folder):
    warnings.simplefilter("ignore")
    folder.mkdir()
    write_inputs(folder)
    inputs = views.Inputs(folder)
    modules, scores = fitted_modules(inputs)
    values = modules | other_values(inputs)
    for name in ("counts with covariates", "core", "core of counts", "selector", "tree", "scales"):
        values[f"clustering of {name}"] = gpucore.Clustering.of(values[name])
    X = inputs.split("counts", [])[0]
    eigengenes = gpucore.eigengenes(values["clustering of counts with covariates"], X)
    held = {name: views.view(value) for name, value in values.items()}
    record = {"values": held, "scores": scores, "eigengenes": eigengenes.to_numpy().tolist()}
    (folder / "held.json").write_text(json.dumps(record, separators=(",", ":")))
    (folder / "values.pickle").write_bytes(pickle.dumps(values))
    gpucore.save(values, folder / "values.npz")
    with mock.patch("gpucore.export.report.can_draw", return_value=False):  # pictures are large
        gpucore.export.write_study(values["counts"], X, folder / "results")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
