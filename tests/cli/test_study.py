import gzip
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gpucore
from tests.export.names import snapshot

STUDY = "modules counts.tsv --variables rows --out out --normalize counts"
TRAITS = f"{STUDY} --traits samples.csv"
GENES = [f"ID{k}" for k in range(120)]


def table(name):
    return pd.read_csv(f"out/{name}.tsv", sep="\t", float_precision="round_trip")


@pytest.fixture
def study(tmp_path):
    """Counts in which genes 0 to 9 follow the diet, 10 to 19 each other and 20 to 29 the batch."""
    rng, rows = np.random.default_rng(0), np.arange(48)
    samples = pd.DataFrame(
        {"diet": np.where(rows % 2, "fat", "lean"), "batch": rows // 16 + 1, "mouse": rows // 4},
        [f"s{row}" for row in rows],
    )
    logs = 5 + 0.3 * rng.normal(size=(48, 1)) + 0.2 * rng.normal(size=(48, 120))
    causes = 2.0 * (rows % 2), rng.normal(size=48), 2.0 * (samples["batch"] == 2)
    logs[:, :30] += np.repeat(np.transpose(causes), 10, axis=1)
    counts = pd.DataFrame(rng.poisson(np.exp(logs)), samples.index, GENES)
    counts.T.to_csv(tmp_path / "counts.tsv", sep="\t")
    samples[::-1].to_csv(tmp_path / "samples.csv")
    (tmp_path / "names.tsv").write_text("".join(f"{g}\tSym{g[2:]}\n" for g in GENES))
    (tmp_path / "sets.gmt").write_text("diet\tna\t" + "\t".join(f"Sym{k}" for k in range(12)))
    return counts, samples


def test_a_whole_study(run, study):
    counts, samples = study
    status, out, err = run(
        TRAITS, "--adjust-for batch --test diet --gene-sets sets.gmt --gene-names names.tsv",
        "--second-cohort counts.tsv --hubs 2",
    )  # fmt: skip
    assert (status, err) == (0, "")
    assert "20 of 120 variables in 2 modules" in out
    assert "adjusted for batch" in out
    model = gpucore.load("out/result.npz")
    assert model.labels_.tolist() == table("variables")["cluster"].tolist()
    np.testing.assert_allclose(table("eigengenes").iloc[:, 1:], model.transform(counts), atol=1e-8)
    # The function adjusts for the fit's covariates without being told.
    expected = gpucore.trait_associations(model, counts, samples[["diet", "batch"]])
    pd.testing.assert_frame_equal(table("traits"), expected, check_dtype=False)
    assert expected.query("p_adjusted < 0.001")["cluster"].tolist() == [model.labels_[0]]
    best = table("enrichment").nsmallest(1, "p_value")
    assert best[["cluster", "overlap", "universe"]].values.tolist() == [[model.labels_[0], 10, 120]]
    assert (table("preservation")["p_value"] == 0.001).all()
    assert table("hubs")["symbol"].str.startswith("Sym").tolist() == [True] * 4
    assert run(STUDY).status == 0
    assert not Path("out/traits.tsv").exists()
    assert table("variables")["cluster"][20] >= 0


def test_annotations_of_h5ad_and_geo_files_are_traits(run, study):
    counts, samples = study
    matrix = sparse.csr_matrix(counts.to_numpy(np.float32))
    obs = samples.assign(tag=samples.index, lab="ours")
    anndata.AnnData(matrix, obs, pd.DataFrame(index=GENES)).write_h5ad("cells.h5ad")
    status, _, err = run(
        "modules cells.h5ad --out out --adjust-for batch --donor mouse --normalize counts"
    )
    assert (status, err) == (0, "")
    assert table("traits")[["trait", "n_samples"]].values.tolist() == [["diet=lean", 12]] * 2

    lines = [["!Sample_geo_accession", *samples.index]]
    lines += [["!Sample_characteristics_ch1", *(f'"diet: {d}"' for d in samples["diet"])]]
    head = "".join("\t".join(line) + "\n" for line in lines) + "!series_matrix_table_begin\n"
    text = head + counts.T.to_csv(sep="\t", index_label="ID_REF") + "!series_matrix_table_end\n"
    Path("GSE1_series_matrix.txt.gz").write_bytes(gzip.compress(text.encode()))
    assert run("modules GSE1_series_matrix.txt.gz --out out").status == 0
    assert set(table("traits")["trait"]) == {"diet=lean"}


def test_cluster_prepares_the_data_and_builds_one_forest(run, study, monkeypatch):
    monkeypatch.delattr("gpucore.export.results.maximum_spanning_forest")
    command = TRAITS.replace("modules", "cluster"), "--adjust-for batch,mouse --tau 8"
    assert run(*command).status == 0
    model = gpucore.CoreClustering(min_cluster_size=8, normalize="counts")
    model.fit(study[0], covariates=study[1][["batch", "mouse"]].astype("category"))
    assert table("variables")["cluster"].tolist() == model.labels_.tolist()
    assert Path("out/tree.graphml").read_text().count("<edge") == 119


def test_modules_writes_the_whole_tree_and_the_families(run, study):
    assert run(TRAITS, "--test diet").status == 0
    assert Path("out/tree.graphml").read_text().count("<edge") == 119
    families = gpucore.load("out/result.npz").families()
    expected = gpucore.trait_associations(families, study[0], study[1][["diet"]])
    found = table("family_traits").rename(columns={"family": "cluster"})
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    hubs, genes = gpucore.hub_genes(families, study[0]), table("gene_traits").set_index("variable")
    np.testing.assert_allclose(genes["family_membership"][hubs["variable"]], hubs["membership"])


def test_a_sample_of_the_wrong_tissue_is_named_and_can_be_dropped(run, study):
    counts = study[0].copy()
    counts.loc["s7"] = np.random.default_rng(0).lognormal(5, 1.5, 120).astype(int)
    counts.T.to_csv("counts.tsv", sep="\t")
    assert "Far from the other samples: 's7' (" in run(TRAITS).out
    assert table("sample_checks").query("is_outlier")["sample"].tolist() == ["s7"]
    status, out, _ = run(TRAITS, "--drop-samples s7,s8 --drop-samples s4?")
    assert (status, "Far from" in out) == (0, False)
    kept = counts.drop(["s7", "s8", *counts.index[40:]])
    assert table("eigengenes")["sample"].tolist() == kept.index.tolist()
    expected = gpucore.CoreModules(normalize="counts").fit(kept)
    assert table("variables")["cluster"].tolist() == expected.labels_.tolist()


def test_consensus_modules_are_compared_between_cohorts(run):
    rng, names = np.random.default_rng(0), [f"s{row}" for row in range(120)]
    X = pd.DataFrame(0.4 * rng.normal(size=(120, 100)), names).add_prefix("g")
    X.iloc[:, :10] += rng.normal(size=(120, 1))
    X.iloc[:70, 10:20] += rng.normal(size=(70, 1))  # in the north alone
    X.to_csv("both.csv")
    pd.DataFrame({"site": ["north"] * 70 + ["south"] * 50}, names).to_csv("samples.csv")
    options = "--variables columns --traits samples.csv --out out --cohort site"
    assert run("modules both.csv", options).status == 0
    labels = table("variables")["cluster"].to_numpy()
    assert labels[:20].tolist() == [0] * 10 + [-1] * 10
    (kept,) = table("cohort_preservation").itertuples()
    assert (kept.reference, kept.cohort, kept.verdict) == ("north", "south", "preserved")
    pairs = np.triu_indices((labels == 0).sum(), 1)
    densities = [part.loc[:, labels == 0].corr().values[pairs].mean() for part in (X[:70], X[70:])]
    assert [kept.density_reference, kept.density] == pytest.approx(densities, abs=1e-5)
    assert "Preservation in south" in Path("out/report.html").read_text("utf-8")


def test_donors_reach_the_fit(run, study, monkeypatch):
    fit, given = gpucore.CoreModules.fit, {}

    def recorded(model, X, **arguments):
        given.update(arguments)
        return fit(model, X, **arguments)

    monkeypatch.setattr("gpucore.CoreModules.fit", recorded)
    assert run(TRAITS, "--donor mouse").status == 0
    assert pd.factorize(given["groups"])[0].tolist() == study[1]["mouse"].tolist()


def test_samples_without_a_covariate_are_left_out_by_name(run, study):
    study[1].drop("s5").to_csv("samples.csv")
    status, _, err = run(TRAITS, "--adjust-for batch")
    assert status == 0
    assert "1 of 48 samples, such as 's5', have no value of 'batch'" in err
    assert len(table("eigengenes")) == 47


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--traits renamed.csv", "such as 's0', is in --traits, which has 't0', 't1'"),
        ("--traits nested.csv --adjust-for batch", "covariate 'batch' is confounded with 'ill'"),
        ("--gene-sets sets.gmt", "--gene-sets uses other identifiers than the data"),
        ("--gene-sets samples.csv", "samples.csv: line 1 has no name"),
        ("--gene-sets absent.gmt", "absent.gmt: No such file"),
        ("--gene-names samples.csv --symbol-column diet", "such as 'ID0', is in --gene-names"),
        ("--gene-names counts.tsv", "give --symbol-column the heading"),
        ("--adjust-for batch", "nothing is known of the samples. Give --traits"),
        ("--traits samples.csv --donor Mouse", "--donor names 'Mouse', but the columns are 'diet'"),
        ("--traits samples.csv --donor diet", "--donor has 2 group(s)"),
        ("--drop-samples s1,s99", "--drop-samples names 's99', but the samples are 's0'"),
        ("--traits samples.csv --cohort diet --drop-samples *[02468]", "--cohort needs two or"),
        ("--drop-samples s*", "--drop-samples leaves no sample"),
        ("--second-cohort other.tsv", "--second-cohort has 0 of the 120 variables"),
    ],
)
def test_side_files_are_checked_before_the_fit(run, study, monkeypatch, options, words):
    counts, samples = study
    samples.rename(index=lambda name: f"t{name[1:]}").to_csv("renamed.csv")
    samples[["batch"]].assign(ill=samples["batch"] // 3).to_csv("nested.csv")
    counts.add_prefix("x").T.to_csv("other.tsv", sep="\t")
    monkeypatch.setattr("gpucore.CoreModules.fit", None)
    status, _, err = run(STUDY, options)
    assert status == 1
    (line,) = err.splitlines()
    assert words in line
    assert not Path("out").exists()


def test_a_side_file_is_never_replaced(run, study):
    assert run(STUDY).status == 0
    before = snapshot(Path("out"))
    status, _, err = run(STUDY, "--gene-sets out/clusters.gmt")
    assert (status, snapshot(Path("out"))) == (1, before)
    assert "clusters.gmt is in the way" in err


def test_mouse_liver_in_one_command(run, data_dir):
    liver, traits = (data_dir / f"matrices/FemaleLiver_dat{n}.tsv.gz" for n in ("Expr", "Traits"))
    assert (
        run("modules", liver, "--variables columns --out out --tau 30 --traits", traits).status == 0
    )
    assert table("traits").query("trait == 'weight_g'")["correlation"].abs().max() > 0.55
    page = Path("out/report.html").read_text("utf-8")
    assert page.count('<details class="card"') == len(table("clusters")) + len(table("families"))
    assert page.index("<h2>Samples") < page.index("Families and traits") < page.index('id="cards"')
