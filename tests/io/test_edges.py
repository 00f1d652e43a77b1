import pandas as pd
import pytest

from gpucore.io import read, read_table

BODY = "NA,007,0.5\nb,NA,0.25\n007,NA,0.125\n"
EDGES = [["007", "NA", 0.5], ["NA", "b", 0.25]]


def edges(path, **options):
    return read_table(path, format="edges", **options).to_frame().to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "source,target,weight\n" + BODY,
        "Links, by strength\n\nprotein1,protein2,score\n" + BODY,
        "# a graph that has three nodes\n" + BODY.replace(",", " "),
        "\ufeffFrom;To;Weight\r\n" + BODY.replace(",", ";").replace(".", ","),
        "weight,target,source\n0.5,NA,007\n0.25,b,NA\n",
        ",a,b,w\n0,NA,007,0.5\n1,b,NA,0.25\n",
        '"u" "v" "w"\n"1" "NA" "007" 0.5\n"2" "b" "NA" 0.25\n',
    ],
)
def test_spellings(write, text):
    assert edges(write(text)) == EDGES


def test_workbooks_and_parquet_with_other_columns(tmp_path):
    frame = pd.DataFrame(EDGES, columns=["fromNode", "toNode", "weight"]).assign(direction="both")
    frame.to_excel(tmp_path / "e.xlsx", index=False)
    frame.to_parquet(tmp_path / "e.parquet")
    for path in tmp_path.iterdir():
        assert edges(path) == EDGES
        assert read(path, format="edges").set_aside == ("direction",)


def test_unweighted_lists_and_numbered_nodes(write):
    assert edges(write("10 9\n2 10\n")) == [[2, 10, 2 / 3], [9, 10, 2 / 3]]
    assert edges(write("x,y\ny,z\n"), header=False) == [["x", "y", 2 / 3], ["y", "z", 2 / 3]]
    assert edges(write("x,y\ny,z\n"), header=True) == [["y", "z", 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\ny,z\n", "line 1 may be a header or an edge"),
        ("x,y,oops\ny,z,1\nz,w,1\n", "line 1 may be a header or an edge"),
        (BODY.replace("0.25", "-1"), "line 2: a weight.*'-1'"),
        (BODY.replace("0.25", "oops"), "line 2: a weight.*'oops'"),
        (BODY.replace("0.25", ""), "line 2: a weight"),
        (BODY.replace("0.5", ""), "line 1: a weight"),
        (BODY.replace("b,", ","), "line 2 lacks a node"),
        (BODY + "x,y\n", "line 4 has 2 cell"),
        ("a,b,p,q\nx,y,1,2\n", "Name the columns"),
        ("source,target,weight\n", "no edges"),
    ],
)
def test_bad_lists(write, text, cause):
    with pytest.raises(ValueError, match=cause):
        edges(write(text))
