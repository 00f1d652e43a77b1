"""Each real file goes from file to report in one command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpucore
from tests.export.names import read_tsv

TABLES = [
    ("yeast/spellman_6178x77.tsv.gz", "--variables rows", 6178, 77, None),
    ("matrices/FemaleLiver_datExpr.tsv.gz", "--variables columns", 3600, 134, None),
    ("matrices/FemaleLiver_datTraits.tsv.gz", "--variables columns", 26, 134, None),
    ("matrices/all_aml_train.gct", "", 5857, 38, "Description"),
    (
        "matrices/GP_otu_table_rand_short.txt.gz",
        "--variables rows --normalize auto",
        500,
        28,
        "Consensus Lineage",
    ),
    ("matrices/stock_prices.csv", "--variables columns", 20, 7126, None),
    ("matrices/10x_pbmc68k_reduced.h5ad", "", 765, 700, None),
    ("matrices/10x_pbmc68k_reduced.h5ad", "--layer raw --similarity spearman", 765, 700, None),
]


def n_pictures():
    return Path("out/report.html").read_text("utf-8").count('src="data:image/png')


@pytest.mark.parametrize(("name", "options", "n_variables", "n_samples", "aside"), TABLES)
def test_tables(run, data_dir, name, options, n_variables, n_samples, aside):
    status, out, err = run("cluster", data_dir / name, "--out out", options)
    assert status == 0, err
    assert f"{n_variables:,} variables" in out
    assert f"{n_samples:,} samples" in out
    assert f"Set aside: {aside!r}" in out if aside else "Set aside" not in out
    assert all(line.startswith("gpucore: warning: ") for line in err.splitlines())
    variables, clusters = read_tsv("out/variables.tsv"), read_tsv("out/clusters.tsv")
    assert len(variables) == variables["variable"].nunique() == n_variables
    sizes = variables["cluster"].value_counts()[clusters["cluster"]]
    assert sizes.tolist() == clusters["size"].astype(int).tolist() != []
    assert n_pictures() == 3


def test_new_york_keeps_the_ids_of_its_file(run, data_dir):
    path = data_dir / "roads/USA-road-d.NY.gr.gz"
    assert run("cluster", path, "--out out --tau 1000 --xi 0.5 --method greedy").status == 0
    model = gpucore.CoreClustering(min_cluster_size=1000, min_coherence=0.5, method="greedy")
    model.fit(gpucore.read_dimacs(path))
    variables = pd.read_csv("out/variables.tsv", sep="\t", usecols=["variable", "cluster"])
    np.testing.assert_array_equal(variables["variable"], np.arange(1, 264_347))
    np.testing.assert_array_equal(variables["cluster"], model.labels_)
    representatives = pd.read_csv("out/clusters.tsv", sep="\t")["representative"]
    np.testing.assert_array_equal(representatives, model.representatives_ + 1)
    assert Path("out/tree.graphml").read_bytes().count(b"<edge ") == 264_345
    assert n_pictures() == 1


@pytest.mark.parametrize(
    ("command", "pictures"), [("multiscale", 1), ("dendrogram", 2), ("cast --threshold 0", 0)]
)
def test_the_slovene_parties_fall_in_two_camps(run, data_dir, command, pictures):
    assert run(command, data_dir / "matrices/Stranke94.net", "--out out").status == 0
    camps = read_tsv("out/items.tsv").groupby("cluster")["item"].agg(" ".join)
    assert camps.tolist() == ["SKD SDSS ZS SLS SPS", "ZLSD LDS ZS-ESS DS SNS"]
    assert n_pictures() == pictures
