import numpy as np
import pytest

from gpucore.io import read_pajek

VERTICES = '*Network n\n% note\n*Vertices 3\n1 "New York" 0.1 0.2\n2 NA\n'


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        ("*Matrix\n2 -1 0\n0 0\n3 0 .5 0\n", [[2, -1, 0], [0, 0, 3], [0, 0.5, 0]]),
        ("*Arcs\n1 2 -1.5\n2 3 c Blue\n3 3 2 c Red\n", [[0, -1.5, 0], [0, 0, 1], [0, 0, 2]]),
        ("*arcs\n1 2\n*EDGES\n1 2 2\n3 3 -4\n", [[0, 3, 0], [2, 0, 0], [0, 0, -4]]),
        ("*Arcslist\n1 2 3\n2\n*Edgeslist\n3 2 3\n", [[0, 1, 1], [0, 0, 1], [0, 1, 1]]),
    ],
)
def test_sections(write, links, expected):
    frame = read_pajek(write(VERTICES + links, "n.net"))
    assert frame.to_numpy().tolist() == expected
    assert list(frame.index) == list(frame.columns) == ["New York", "NA", "3"]


def test_slovene_parties(data_dir):
    path = data_dir / "matrices/Stranke94.net"
    frame = read_pajek(path)
    assert np.array_equal(frame, np.loadtxt(path, skiprows=28))
    assert frame.loc["SKD", "ZS-ESS"] == -77


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\n", "no line .*starts"),
        ("*Edges\n1 2\n", "line 1.*must come first"),
        ("*Vertices many\n", "line 1.*number of vertices"),
        (VERTICES, "cut short"),
        (VERTICES + "*Arcs\n1 4\n", "line 7.*from 1 to 3, got 4"),
        (VERTICES + "*Arcs\n1\n", "line 7.*FROM TO"),
        (VERTICES + "*Arcs\n1 2 high\n", "line 7.*got high"),
        (VERTICES + "*Matrix\n1 2 3\n", "3 of 9 entries"),
        (VERTICES + "*Matrix\n" + "1 2 3 4\n" * 3, "line 9.*more than 9"),
        (VERTICES + "*Arcs\n*Partition p\n", "line 7.*more than a network"),
        (VERTICES + "*Arcs :1\n1 2\n*Arcs :2\n2 3\n", "do not add up.*layer"),
        (VERTICES * 2, "more than one network"),
    ],
)
def test_bad_files(write, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_pajek(write(text, "n.net"))


def test_a_huge_header_is_refused(write):
    with pytest.raises(MemoryError, match="1,000,000,000,000 vertices"):
        read_pajek(write(f"*Vertices {10**12}\n*Edges\n", "n.net"))


@pytest.mark.parametrize("section", ["*Arcs", "*Edges"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_many_links_with_an_odd_line_among_them(write, section, is_weighted):
    rng = np.random.default_rng(0)
    ends = rng.integers(50, size=(40_000, 2))
    weights = rng.integers(-8, 9, len(ends)) / 4 if is_weighted else np.ones(len(ends))
    lines = [
        f"{u + 1} {v + 1}" + f" {w}" * is_weighted for (u, v), w in zip(ends, weights, strict=True)
    ]
    lines[20_000] += " c Blue"
    expected = np.zeros((50, 50))
    np.add.at(expected, tuple(ends.T), weights)
    if section == "*Edges":
        expected += expected.T - np.diag(expected.diagonal())
    head = ["*Vertices 50", section]
    assert np.array_equal(read_pajek(write("\n".join(head + lines), "n.net")), expected)

    lines[30_000] = "51 1" + " 1" * is_weighted
    with pytest.raises(ValueError, match=r"ine 30,?003.*from 1 to 50"):
        read_pajek(write("\n".join(head + lines), "n.net"))
