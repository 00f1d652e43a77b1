"""What users stored with a release opens in every later one. Never rewrite these files."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import gpucore
from tests.stored import views

FOLDER = Path(__file__).parent / "0.1.0"


def load(name="objects"):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def assert_shows(found, held):
    """Later releases may add attributes and columns, but change none."""
    if isinstance(held, dict):
        for name in held:
            assert_shows(found[name], held[name])
    else:
        assert found == held


@pytest.mark.parametrize("name", ["objects", "named"])
def test_objects_show_what_they_held_and_do_after_being_stored_again(name, tmp_path):
    records = json.loads((FOLDER / "held.json").read_text())[name]
    for value, held in zip(views.objects(load(name)), records, strict=True):
        again = pickle.dumps(value)
        assert b"pandas." not in again
        gpucore.save(value, tmp_path / "value")
        for form in (value, pickle.loads(again), gpucore.load(tmp_path / "value")):
            assert_shows(views.view(form), held)


def test_old_models_work_with_todays_functions():
    stored = load("named")
    X, (_, _, model, selector, cast, _) = stored["X"], stored["models"]
    assert gpucore.eigengenes(model, X).shape == (len(X), model.n_clusters_)
    np.testing.assert_array_equal(selector.transform(X), X.loc[:, selector.support_])
    assert cast.summary()["size"].sum() == X.shape[1]
    for each in (model, selector):
        assert clone(each).fit(X).n_features_in_ == X.shape[1]


def test_a_results_folder_is_recognised_as_gpucores_own(tmp_path):
    folder = shutil.copytree(FOLDER / "results", tmp_path / "results")
    before = (folder / "variables.tsv").read_text()
    X = load()["X"]
    gpucore.export.write_results(gpucore.CoreClustering(min_cluster_size=2).fit(X), X, folder)
    assert (folder / "variables.tsv").read_text() != before
