import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpucore
from gpucore.datasets import make_simulation
from gpucore.runtime.jit import compilation_notice
from tests.export.names import CONTROLS, FORMULAS, NAMES, named_pairs, read_tsv, snapshot

pytestmark = pytest.mark.usefixtures("undrawn")
CLUSTER = "cluster data.csv --out out --variables columns --tau 4 --xi 0.6"
TRIANGLES = "a,b,1\nb,c,1\na,c,1\nc,d,0.1\nd,e,1\ne,f,1\nd,f,1\n"


@pytest.fixture
def frame(tmp_path):
    X = make_simulation((6, 6), 20).X
    X[:, 3:6] *= -1
    frame = pd.DataFrame(X).rename(index="s{}".format, columns="g{}".format)
    frame.to_csv(tmp_path / "data.csv")
    return frame


def labels(name="variables"):
    return read_tsv(f"out/{name}.tsv")["cluster"].astype(int).tolist()


def parameters():
    return json.loads(Path("out/gpucore.json").read_text())["parameters"]


def test_every_option_reaches_the_model(run, frame):
    frame.T.assign(note="text", depth=1.5).to_csv("wide.txt", sep="|", encoding="utf-16")
    status, out, err = run(
        "cluster wide.txt --out out --variables rows --separator | --encoding utf-16",
        "--ignore depth --tau 3 --xi 0.5 --method greedy --similarity spearman --signed",
        "--min-overlap 5 --seed 7 --backend cpu --threads 1",
    )
    assert (status, err) == (0, "")
    assert "12 variables (its rows) and 20 samples" in out
    assert "'note', 'depth'" in out
    expected = {
        "min_cluster_size": 3, "min_coherence": 0.5, "method": "greedy", "similarity": "spearman",
        "signed": True, "min_overlap": 5, "random_state": 7, "backend": "cpu",
        "representative": "center", "normalize": "none",
    }  # fmt: skip
    assert parameters() == expected
    assert labels() == gpucore.CoreClustering(**expected).fit_predict(frame).tolist()


def test_matrices_and_edge_lists(run, frame):
    frame.corr().abs().to_csv("matrix.csv")
    assert run("cluster matrix.csv --out out --similarity precomputed --tau 4 --xi 0.6").status == 0
    assert len(set(labels()[:6])) == len(set(labels()[6:])) == 1 != len(set(labels()))
    Path("edges.csv").write_text(TRIANGLES)
    options = "--out out --format edges --tau 3 --xi 0.5 --no-representatives"
    assert run("cluster edges.csv", options).status == 0
    assert labels() == [0, 0, 0, 1, 1, 1]
    assert (
        Path("out/clusters.gmt").read_text() == "cluster_0\tna\ta\tb\tc\ncluster_1\tna\td\te\tf\n"
    )


@pytest.mark.parametrize(
    ("command", "model"),
    [
        ("multiscale --method rb --scale 1", gpucore.MultiscaleClustering(method="rb", scale=1)),
        ("multiscale --scale-range -1 2", gpucore.MultiscaleClustering(scale_range=(-1, 2))),
        ("dendrogram --linkage single --clusters 4", gpucore.Multidendrogram(4, linkage="single")),
        ("cast --threshold 0.6 --no-polish", gpucore.CAST(0.6, polish=False)),
    ],
)
def test_the_other_methods(run, frame, command, model):
    for items, X in (("samples", frame), ("variables", frame.T)):
        status, out, _ = run(command, "data.csv --out out --variables columns --items", items)
        assert status == 0
        assert f"its {len(X)} {items}" in out
        assert read_tsv("out/items.tsv")["item"].tolist() == X.index.tolist()
        assert labels("items") == model.fit_predict(X).tolist()
    assert Path("out/profile.tsv").exists() == hasattr(model, "profile_")
    Path("edges.csv").write_text(TRIANGLES)
    assert run(command.split()[0], "edges.csv --out out --format edges").status == 0
    assert labels("items") == [0, 0, 0, 1, 1, 1]


def test_a_matrix_of_distances(run):
    points = np.array([0, 1, 2, 4, 7, 8])
    pd.DataFrame(abs(points[:, None] - points), list("abcdef"), list("abcdef")).to_csv("d.csv")
    assert run("dendrogram d.csv --out out --similarity distances --scale 1").status == 0
    assert labels("items") == [0, 0, 0, 1, 2, 2]
    assert (
        "--similarity distances" in run("dendrogram d.csv --out out --similarity precomputed").err
    )


def test_hostile_names_from_file_to_table_and_terminal(run):
    named_pairs().assign(**{"\x1b[31m": "text"}).to_csv("names.csv")
    status, out, _ = run("cluster names.csv --out out --variables columns --tau 2 --xi 0.9")
    assert status == 0
    assert "\x1b" not in out
    expected = [(FORMULAS | CONTROLS).get(name, name) for name in NAMES]
    assert read_tsv("out/variables.tsv")["variable"].tolist()[::2] == expected


def test_no_cluster_is_a_result_with_advice_that_works(run, frame):
    status, _, err = run(CLUSTER, "--xi 0.999")
    assert status == 0
    assert set(labels()) == {-1}
    assert err.startswith("gpucore: warning: No cluster has --tau 4 and --xi 0.999.")
    assert "No cluster has --tau 4" in Path("out/report.html").read_text("utf-8")
    assert run(CLUSTER, "--xi", err.split("--xi ")[-1].split()[0]).err == ""
    assert max(labels()) == 0


@pytest.mark.parametrize(
    ("text", "command", "words"),
    [
        (None, "cluster", "in.csv: No such file"),
        ("", "cluster --variables rows", "empty"),
        ("id,a\nx,1\n", "cluster", "--variables rows or --variables columns"),
        (
            "id,a,b\nx,1,2\ny,oops,3\nz,2,5\n",
            "cluster --variables rows",
            "line 3 ('y'), column 'a'",
        ),
        ("id,n_jobs\nx,1\ny,?!\nz,2\nw,3\n", "cluster --variables rows", "'n_jobs': '?!'"),
        ("id,a\nx,1\ny,?!\nz,2\nw,3\n", "cluster --variables rows", "with --ignore"),
        ("1.5,2.5\n3,4\n5,7\n", "cluster --variables columns", "--no-header"),
        ("a,b\n1,2.5\n3,4\n5,7\n", "cluster --variables columns", "--no-row-names"),
        ("id\ta\nx\t1,234\ny\t2,345\n", "cluster --variables columns", "Set --decimal to"),
        ("id,a\n\xe9,1\n", "cluster --variables columns", "--encoding"),
        ("id,a,b\nx,1,2\ny,2,5\n", "cluster --variables rows --min-overlap 9", "--min-overlap is"),
        ("id,a,b\nx,1,2\ny,2,5\n", "cluster --variables rows --separator ab", "--separator must"),
        ("id,a,b\nx,1,2\ny,2,5\n", "dendrogram --variables rows --clusters 9", "--clusters 9"),
        ("id,a,b\nx,1,2\ny,2,5\n", "cast --variables rows --threshold 2", "--threshold 2 is"),
        ("id,a,b\nx,1,2\ny,,5\n", "dendrogram --variables columns", "('a') holds no value"),
        (TRIANGLES, "cluster --format edges", "such as --xi 0.5."),
        (TRIANGLES, "cluster --format edges --similarity bicor", "leave out --similarity"),
        (TRIANGLES, "dendrogram --format edges --similarity distances", "every two nodes"),
        (TRIANGLES, "multiscale --format edges --clusters 2 --scale 1", "--clusters or --scale"),
        ("p sp 1000000000000 1\na 1 2 3\n", "cluster --format dimacs --xi 0.5", "1,000,000,000"),
        ("*Vertices 100000000\n", "cast --format pajek", "GB of memory"),
    ],
)
def test_bad_input_gets_one_plain_line(run, text, command, words):
    if text is not None:
        Path("in.csv").write_text(text, "latin-1")
    status, _, err = run(command, "in.csv --out out")
    assert status == 1
    (line,) = err.splitlines()
    assert line.startswith("gpucore: error: ")
    assert words in line
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "option", ["--tau 1", "--tau 2.5", "--xi nan", "--xi 0,7", "--method x", "--encoding x", "--no"]
)
def test_wrong_usage_names_the_option(run, option):
    status, _, err = run(CLUSTER, option)
    assert status == 2
    (line,) = err.splitlines()
    assert option.split()[0] in line


def test_a_missing_back_end_is_an_error(run, frame, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    status, _, err = run(CLUSTER, "--backend cuda")
    assert status == 1
    assert "--backend cpu" in err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_earlier_one(run, frame, monkeypatch, number):
    run(CLUSTER)
    before = snapshot(Path("out"))

    def interrupt(*arguments, **options):
        signal.raise_signal(number)

    monkeypatch.setattr("gpucore.export.results.write_page", interrupt)
    status, _, err = run(CLUSTER, "--tau 2")
    assert (status, err) == (130, "gpucore: interrupted.\n")
    assert snapshot(Path("out")) == before


def test_the_input_is_never_overwritten(run, frame):
    frame.to_csv("variables.tsv", sep="\t")
    before = snapshot(Path())
    status, out, err = run("cluster variables.tsv --out . --variables columns")
    assert (status, out) == (1, "")
    assert "variables.tsv is in the way" in err
    assert snapshot(Path()) == before


@pytest.mark.parametrize(("is_healthy", "status"), [(True, 0), (False, 1)])
def test_the_doctor_sets_the_status(run, monkeypatch, is_healthy, status):
    monkeypatch.setattr("gpucore.diagnosis.doctor", lambda: is_healthy)
    assert run("doctor").status == status


def test_version_and_help(run):
    assert run("--version") == (0, f"gpucore {gpucore.__version__}\n", "")
    assert "--tau N" in run("cluster --help").out


def test_the_demo_needs_only_the_core_dependencies():
    extras = ["matplotlib", "jinja2", "anndata", "pyarrow", "openpyxl", "pooch", "cupy", "dask"]
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({extras})); sys.argv[1:] = ['demo']; "
        "sys.stdout.reconfigure(encoding='ascii'); runpy.run_module('gpucore', run_name='__main__')"
    )
    root = Path(gpucore.__file__).parent.parent
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    assert done.returncode == 0
    assert done.stderr.strip() in ("", compilation_notice.TEXT)
    rows = [line.split() for line in done.stdout.splitlines() if line[:8].strip().isdigit()]
    assert sorted((row[3], row[4]) for row in rows) == [("0", "0"), ("20", "20")]
    assert "2 of 2 hubs" in done.stdout
