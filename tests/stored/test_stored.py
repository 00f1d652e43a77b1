"""What users stored with a release opens in every later one. Never rewrite these files."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

import gpucore

FOLDER = Path(__file__).parent / "0.1.0"


def load():
    return pickle.loads((FOLDER / "objects.pickle").read_bytes())


def test_fitted_models_equal_fresh_ones():
    stored = load()
    X = stored["X"]
    for model in stored["models"]:
        fresh = clone(model).fit(X)
        np.testing.assert_array_equal(model.labels_, fresh.labels_)
        for table in ("summary", "variables"):
            if hasattr(fresh, table):
                pd.testing.assert_frame_equal(getattr(model, table)(), getattr(fresh, table)())
        if hasattr(fresh, "labels_at"):
            np.testing.assert_array_equal(model.labels_at(model.scale_), model.labels_)
        if hasattr(fresh, "transform"):
            np.testing.assert_array_equal(model.transform(X), fresh.transform(X))


def test_graphs_forests_and_sweeps_still_work():
    stored = load()
    forest = gpucore.maximum_spanning_forest(stored["graph"])
    assert stored["forest"].to_frame().equals(forest.to_frame())
    model = gpucore.CoreClustering(min_cluster_size=3, min_coherence=0.5).fit(stored["X"])
    np.testing.assert_array_equal(stored["sweep"].labels(3, 0.5), model.labels_)


def test_a_results_folder_is_recognised_as_gpucores_own(tmp_path):
    folder = shutil.copytree(FOLDER / "results", tmp_path / "results")
    before = (folder / "variables.tsv").read_text()
    X = load()["X"]
    gpucore.export.write_results(gpucore.CoreClustering(min_cluster_size=2).fit(X), X, folder)
    assert (folder / "variables.tsv").read_text() != before
