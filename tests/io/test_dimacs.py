import numpy as np
import pandas as pd
import pytest

from gpucore.io import dimacs, read, read_dimacs

CLEAN = "c roads\np sp 5 4\na 1 2 1000\na 2 1 3000\na 4 3 5000\na 2 3 0\n"


def edges(graph):
    return dict(zip(zip(graph.u, graph.v, strict=True), graph.weight, strict=True))


def plain_edges(arcs, max_length):
    found = {}
    for tail, head, length in arcs:
        if tail != head:
            ends = min(tail, head) - 1, max(tail, head) - 1
            found[ends] = max(found.get(ends, 0), (max_length - length) / max_length, 1e-4)
    return found


@pytest.mark.parametrize("name", ["roads.gr", "roads.gr.gz"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", " \r\n\r\n"),
        CLEAN.replace(" ", "\t").upper(),
        CLEAN.replace("a 4 3 5000", "c é\n  a 4 3 5e3").replace("1000", "1000.0"),
    ],
)
def test_spellings(write, text, name):
    graph, description, _ = read(write(text, name))
    assert edges(graph) == {(0, 1): 0.75, (1, 2): 1, (2, 3): 1e-4}
    assert description == "DIMACS graph: 5 nodes and 3 edges"


@pytest.mark.parametrize("chunk", [16, 1000])
def test_random_arcs_in_small_chunks(write, monkeypatch, chunk):
    monkeypatch.setattr(dimacs, "_CHUNK", chunk)
    arcs = np.random.default_rng(0).integers(1, [13, 13, 9000], (300, 3)).tolist()
    text = "p sp 12 300\n" + "".join(f"a {u} {v} {length}\n" for u, v, length in arcs)
    assert edges(read_dimacs(write(text, "g.gr"), 700)) == plain_edges(arcs, 700)
    with pytest.raises(ValueError, match="line 302"):
        read_dimacs(write(text + "x\n", "g.gr"))


def test_a_long_comment_is_one_line(write, monkeypatch):
    monkeypatch.setattr(dimacs, "_CHUNK", 16)
    assert read_dimacs(write("c " + "x" * 100 + "\n" + CLEAN, "g.gr")).n_edges == 3


def test_new_york(data_dir):
    path = data_dir / "roads/USA-road-d.NY.gr.gz"
    arcs = pd.read_csv(path, sep=" ", skiprows=7, names=["a", "u", "v", "length"])
    shortest = arcs[arcs.u < arcs.v].groupby(["u", "v"]).length.min().reset_index()
    graph = read_dimacs(path)
    assert graph.n_nodes == 264_346
    assert np.array_equal([graph.u + 1, graph.v + 1], [shortest.u, shortest.v])
    assert np.array_equal(graph.weight, np.maximum((4000 - shortest.length) / 4000, 1e-4))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no line 'p sp"),
        ("a 1 2 3\n", "line 1.*before the header"),
        ("p max 2 1\n", "line 1.*must be 'p sp"),
        ("p sp 2 0\np sp 2 0\n", "line 2.*second header"),
        (f"p sp {10**12} 1\n", "line 1.*nodes; the limit"),
        (f"p sp 2 {10**12}\n", "line 1.*arcs; the limit"),
        ("p sp 2 2\na 1 2 3\n", "2 arcs, but the file ends after 1"),
        ("p sp 2 1\na 1 2 3\na 2 1 3\n", "line 3.*only 1 arcs"),
        ("p sp 2 1\na 0 2 3\n", "line 2.*from 1 to 2, got 0"),
        (f"p sp 2 1\na 1 {2**64 + 1} 3\n", "line 2.*from 1 to 2"),
        ("p sp 2 1\na 1 2\n", "line 2.*FROM TO LENGTH"),
        ("p sp 2 1\na 1 2 3 4\n", "line 2.*FROM TO LENGTH"),
        ("p sp 2 1\na 1 2 -3\n", "line 2.*got -3"),
        ("p sp 2 1\na 1 2 3km\n", "line 2.*got 3km"),
        ("p sp 2 1\ne 1 2\n", "line 2.*must start with"),
    ],
)
def test_bad_files(write, text, cause):
    with pytest.raises(ValueError, match=f"g.gr: .*{cause}"):
        read_dimacs(write(text, "g.gr"))


def test_a_cut_archive(write):
    path = write(CLEAN, "g.gr.gz")
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(ValueError, match="cut short"):
        read_dimacs(path)


@pytest.mark.parametrize("max_length", [0, -1, np.inf, "far"])
def test_bad_max_length(write, max_length):
    with pytest.raises(ValueError, match="max_length"):
        read_dimacs(write(CLEAN, "g.gr"), max_length)
