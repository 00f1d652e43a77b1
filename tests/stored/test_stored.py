"""What users stored with a release opens in every later one. Never rewrite these files."""

import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import gpucore
from gpucore.values.storage.tags import TYPES, class_of, tag_of
from tests.stored import views

FORMAT_0, FORMAT_1 = Path(__file__).parent / "0.1.0", Path(__file__).parent / "a47518b"
HELD = json.loads((FORMAT_1 / "held.json").read_text())
INPUTS = views.Inputs(FORMAT_1)


def unpickled(path):
    return pickle.loads(path.read_bytes())


def stored_again(value, folder):
    """Return the value after a round trip through each of today's two forms."""
    again = pickle.dumps(value)
    assert b"pandas." not in again
    assert b"gpucore." not in again
    gpucore.save(value, folder / "value")
    return pickle.loads(again), gpucore.load(folder / "value")


def assert_shows(found, held, where=""):
    """Later releases may add attributes and columns, but change none."""
    if isinstance(held, dict):
        for name in held:
            assert_shows(found[name], held[name], f"{where}/{name}")
    else:
        assert found == held, where


@pytest.fixture(scope="module", params=["pickle", "archive", "pickled again", "saved again"])
def values(request, tmp_path_factory):
    if request.param == "archive":
        return gpucore.load(FORMAT_1 / "values.npz")
    old = unpickled(FORMAT_1 / "values.pickle")
    if request.param == "pickle":
        return old
    pickled, saved = stored_again(old, tmp_path_factory.mktemp("again"))
    return pickled if request.param == "pickled again" else saved


@pytest.mark.parametrize("name", ["objects", "named"])
def test_format_0_shows_what_it_held(name, tmp_path):
    records = json.loads((FORMAT_0 / "held.json").read_text())[name]
    objects = views.objects(unpickled(FORMAT_0 / f"{name}.pickle"))
    for value, held in zip(objects, records, strict=True):
        for form in (value, *stored_again(value, tmp_path)):
            assert_shows(views.view(form), held)


def test_format_1_shows_what_it_held(values):
    assert_shows({name: views.view(value) for name, value in values.items()}, HELD["values"])


@pytest.mark.parametrize("name", views.MODULES)
def test_stored_modules_score_samples_as_they_did(values, name):
    X, new, covariates, new_covariates = INPUTS.split(*views.MODULES[name][:2])
    model, held = values[name], HELD["scores"][name]
    np.testing.assert_allclose(model.transform(new, new_covariates), held["new"], atol=1e-9)
    np.testing.assert_allclose(model.transform(X, covariates), held["fitted"], atol=1e-9)


def test_a_stored_clustering_recalls_the_covariates_of_its_samples(values):
    X = INPUTS.split("counts", [])[0]
    found = gpucore.eigengenes(values["clustering of counts with covariates"], X)
    np.testing.assert_allclose(found, HELD["eigengenes"], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "part", "field", "damage"),
    [
        ("ranks", "loadings", "knots", lambda knots: knots[:, :1]),
        ("plain", "loadings", "members", lambda members: members + 1000),
        ("sparse counts", "preparation", "trend", lambda trend: trend[:, :1]),
        ("tree", "tree", "absorbed", np.zeros_like),
    ],
)
def test_load_checks_the_arrays_within_a_model(name, part, field, damage, tmp_path):
    found = unpickled(FORMAT_1 / "values.pickle")[name].to_clustering()
    parts = vars(found) if part == "preparation" else found.details
    changed = replace if is_dataclass(parts[part]) else type(parts[part])._replace
    parts[part] = changed(parts[part], **{field: damage(getattr(parts[part], field))})
    gpucore.save(found, tmp_path / "model")
    with pytest.raises(gpucore.exceptions.ParameterError, match="is damaged"):
        gpucore.load(tmp_path / "model")


def test_old_models_work_with_todays_functions():
    stored = unpickled(FORMAT_0 / "named.pickle")
    X, (_, _, model, selector, cast, _) = stored["X"], stored["models"]
    assert gpucore.eigengenes(model, X).shape == (len(X), model.n_clusters_)
    np.testing.assert_array_equal(selector.transform(X), X.loc[:, selector.support_])
    assert cast.summary()["size"].sum() == X.shape[1]
    for each in (model, selector):
        assert clone(each).fit(X).n_features_in_ == X.shape[1]


def test_a_fresh_process_unpickles_modules_that_are_gone(tmp_path):
    """Also where an upgrade has left a folder of caches under the name of a former package."""
    (tmp_path / "measures" / "__pycache__").mkdir(parents=True)
    program = f"""
import sys, gpucore
assert "numpy" not in sys.modules
gpucore.__path__.append({str(tmp_path)!r})
import joblib
print(joblib.load({str(FORMAT_1 / "values.pickle")!r})["ranks"].n_clusters_)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert int(printed) == HELD["values"]["ranks"]["n_clusters_"]


def test_every_tag_leads_to_its_class():
    for tag, (today, _) in TYPES.items():
        assert TYPES[tag_of(class_of(tag))][0] == today


@pytest.mark.parametrize("release", [FORMAT_0, FORMAT_1], ids=lambda folder: folder.name)
def test_a_results_folder_is_recognised_as_gpucores_own(release, tmp_path):
    folder = shutil.copytree(release / "results", tmp_path / "results")
    before = (folder / "variables.tsv").read_text()
    X = unpickled(FORMAT_0 / "objects.pickle")["X"]
    gpucore.export.write_results(gpucore.CoreClustering(min_cluster_size=2).fit(X), X, folder)
    assert (folder / "variables.tsv").read_text() != before


def test_the_model_in_a_results_folder_opens():
    model = gpucore.load(FORMAT_1 / "results" / "result.npz")
    assert_shows(views.view(model), HELD["values"]["counts"])
