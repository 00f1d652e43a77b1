"""One value for every method, and one rule for matching X to it."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import gpucore
from gpucore import CAST, Clustering, plot
from tests.analysis.cases import fit, planted
from tests.export.names import snapshot

X = planted().reset_index(drop=True)


def written(model, data, write=gpucore.export.write_results):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpucore.export.report.can_draw", lambda: False)
        write(model, data, folder)
        return snapshot(Path(folder))


def as_text(function, *arguments, **options):
    return lambda model, data: function(model, data, *arguments, **options).to_csv()


TAKE_X = {
    "eigengenes": as_text(gpucore.eigengenes),
    "membership": as_text(gpucore.module_membership),
    "extension": as_text(gpucore.extend_clusters),
    "traits": as_text(gpucore.trait_associations, np.arange(40.0)),
    "hubs": as_text(gpucore.hub_genes),
    "enrichment": as_text(gpucore.gene_set_enrichment, {"set": ["g0", "g1", "g7", "g29"]}),
    "preservation": as_text(gpucore.module_preservation, planted(seed=1), n_permutations=20),
    "by trait": lambda *given: (
        plot.eigengenes(*given, np.arange(40.0), figure=Figure())[1].dataLim.bounds
    ),
    "study": lambda *given: written(*given, gpucore.export.write_study)["eigengenes.tsv"],
    "bootstrap": as_text(gpucore.bootstrap_support, n_resamples=2),
    "heatmap": lambda *given: (
        plot.heatmap(*given, Figure().subplots()).images[0].get_array().tolist()
    ),
    "profiles": lambda *given: (
        plot.profiles(*given, figure=Figure())[1].lines[1].get_ydata().tolist()
    ),
    "files": written,
}
FRAMES = {"pandas": lambda frame: frame, "polars": pl.from_pandas}


@pytest.mark.parametrize("use", TAKE_X.values(), ids=TAKE_X)
@pytest.mark.parametrize("form", FRAMES.values(), ids=FRAMES)
def test_columns_are_matched_by_name_everywhere(use, form):
    model = fit(form(X))
    expected = use(fit(X), X)
    for same in (X.iloc[:, ::-1], X.assign(note="text", depth=1.0)):
        assert use(model, form(same)) == expected
    for other in (X.drop(columns="g3"), X.rename(columns={"g3": "G3"})):
        with pytest.raises(ValueError, match="X lacks 1 of the model's variables, such as 'g3'"):
            use(model, form(other))


def test_polars_nulls_integers_and_lazy_frames():
    frame = (planted(gaps=0.1) * 100).round().astype("Int64").assign(flag=X["g0"].to_numpy() > 0)
    expected = gpucore.similarity_matrix(frame)
    for form in (pl.from_pandas(frame), pl.from_pandas(frame).lazy()):
        np.testing.assert_array_equal(gpucore.similarity_matrix(form), expected)
    with pytest.raises(ValueError, match=r"30 \('note'\) holds String, not numbers"):
        fit(pl.from_pandas(X.assign(note="text")))


def test_a_reordered_matrix_or_graph_gives_the_same_tree():
    W = X.corr().abs()
    model, turned = fit(W, similarity="precomputed"), W.iloc[::-1, ::-1]
    assert written(model, turned) == written(model, W)


@pytest.mark.parametrize("use", [TAKE_X[name] for name in TAKE_X if name != "bootstrap"])
def test_labels_from_elsewhere_serve_as_the_model_does(use):
    model = fit(X, representative=None)
    table = model.variables()
    expected = use(table, X)
    for same in (pl.from_pandas(table), table.set_index("variable"), Clustering.of(table)):
        assert use(same, X.iloc[:, ::-1]) == expected
    if use is TAKE_X["eigengenes"]:
        labels = pd.Series(model.labels_, X.columns)
        as_category = labels.mask(labels < 0).astype("Int64").astype("string").astype("category")
        for same in (model, model.labels_, labels, dict(labels), as_category):
            assert use(same, X) == expected


@pytest.mark.parametrize("names", [["blue", "red", "tan", None], [2, 5, 11, -1]])
def test_clusters_keep_the_names_that_they_were_given(names):
    model = fit(X, representative=None)
    labels = pd.Series(np.array(names)[model.labels_], X.columns)
    expected = gpucore.eigengenes(model, X).set_axis(pd.Index(names[:3], name="cluster"), axis=1)
    pd.testing.assert_frame_equal(gpucore.eigengenes(labels, X), expected)
    assert Clustering.of(labels).summary()["size"].to_dict() == dict.fromkeys(names[:3], 6)
    extended = gpucore.extend_clusters(labels, X)
    assert extended["cluster"].dropna().isin(names).all()
    assert Clustering.of(extended).summary()["size"].sum() > 18
    assert len(plot.profiles(labels, X, clusters=names[1], figure=Figure())) == 1
    assert f"cluster_{names[2]}".encode() in written(labels, X)["clusters.gmt"]


def test_the_measure_and_representatives_of_a_table_of_labels():
    model = fit(X, similarity="spearman")
    found = Clustering.of(model.variables(), similarity="spearman")
    np.testing.assert_array_equal(found.representatives, model.representatives_)
    pd.testing.assert_frame_equal(gpucore.eigengenes(found, X), gpucore.eigengenes(model, X))
    with pytest.raises(ValueError, match="not labels alone"):
        gpucore.bootstrap_support(found, X)
    with pytest.raises(ValueError, match="not fractions"):
        Clustering.of(X["g0"])


def test_a_clustering_of_rows_takes_the_table_either_way_round():
    model = CAST(0.8).fit(X.T)
    expected = gpucore.eigengenes(pd.Series(model.labels_, X.columns), X)
    for form in (X.T, X.T[::-1], X, X.T.to_numpy()):
        np.testing.assert_allclose(gpucore.eigengenes(model, form), expected)


def test_signed_correlations():
    frame = planted(gaps=0.05)
    for similarity, expected in (("pearson", frame.corr()), ("spearman", frame.rank().corr())):
        r = gpucore.similarity_matrix(frame, similarity=similarity, absolute=False)
        np.testing.assert_allclose(r, expected, atol=1e-12)
        assert (abs(r) == gpucore.similarity_matrix(frame, similarity=similarity)).all()
    with pytest.raises(gpucore.exceptions.ParameterError) as caught:
        gpucore.similarity_matrix(frame, signed=True, absolute=False)
    assert caught.value.parameters == ("signed", "absolute")
