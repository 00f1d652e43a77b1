import datetime
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gpucore.io import read, read_table

CLEAN = "id,a,b,c\n0001,1.5,NA,3\nSEPT2,-0.25,1234.5,6\nNA,7,8,1e-05\n"
EXPECTED = pd.DataFrame(
    [[1.5, np.nan, 3], [-0.25, 1234.5, 6], [7, 8, 1e-5]], ["0001", "SEPT2", "NA"], list("abc")
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "padded cells": CLEAN.replace(",", " , "),
    "decimal commas": SEMICOLONS,
    "decimal commas in tabs": SEMICOLONS.replace(";", "\t"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands with points": SEMICOLONS.replace("1234", "1.234"),
    "minus sign": CLEAN.replace(",-", ",−"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Liver, batch 2\n\n" + CLEAN,
    "long title": "Mice, rats, voles, cats, dogs and hens\n" + CLEAN,
    "padded titles": "Results;;;\nYear;2020;;\n;;;\n" + SEMICOLONS,
    "comments": "# made by, a, b, c\n# version 2\n#" + CLEAN,
    "groups above the header": ",control,,treated\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n \n"),
    "empty corner": CLEAN.removeprefix("id"),
    "R header": CLEAN.removeprefix("id,"),
    "R quotes": CLEAN.replace("id,a,b,c", '"a","b","c"').replace(",", " "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("c,", "c"),
    "margin": "".join(f",,{line}\n" for line in CLEAN.splitlines()),
    **{f"gap {gap!r}": CLEAN.replace(",NA,", f",{gap},") for gap in ("", "null", "#N/A", "NaN")},
}


def assert_same(found, expected=EXPECTED):
    pd.testing.assert_frame_equal(found, expected, check_exact=True, check_names=False)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_clean_result(write, spelling):
    assert_same(read_table(write(SPELLINGS[spelling]), "columns"))
    assert_same(read_table(write(SPELLINGS[spelling], "table.txt.gz"), "rows"), EXPECTED.T)


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ",")])
@pytest.mark.parametrize("shape", [(3000, 3), (3, 3000)])
def test_floats_are_exact(write, separator, decimal, shape):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30, shape))
    found = read_table(write(frame.to_csv(sep=separator, decimal=decimal)), "columns")
    assert_same(found, frame.rename(index=str, columns=str))


def test_repeated_and_odd_names_stay_distinct(write):
    frame = read_table(write("id,a,a,a.1,=1+1\ng,1,2,3,4\ng,5,6,7,8\n,9,1,2,3\n"), "rows")
    assert list(frame.index) == ["a", "a.2", "a.1", "=1+1"]
    assert list(frame.columns) == ["g", "g.1", "unnamed"]


def test_text_columns_are_set_aside(write):
    path = write(
        "id,kind,a,well,day,b,dose\nx,k;p,1,1_2,2020-01-02,2,5\ny,7,3,1_3,2020-01-03,4,6\n"
    )
    with pytest.raises(ValueError, match="column 'kind'"):
        read(path, "columns")
    frame, description, set_aside = read(path, "columns", ignore=["kind", "dose"])
    assert frame.to_dict("list") == {"a": [1, 3], "b": [2, 4]}
    assert set_aside == ("kind", "well", "day", "dose")
    assert "2 variables (its columns) and 2 samples" in description


def test_a_second_column_of_ids_is_no_variable(write):
    frame, _, set_aside = read(write("cell,BID,Entrez ID,lipid\nx,1,7157,2\ny,3,,4\n"), "columns")
    assert (list(frame.columns), set_aside) == (["BID", "lipid"], ("Entrez ID",))


def test_totals_are_set_aside_only_if_they_add_up(write):
    text = "id,a,b,Sum\nx,1,2,3\ny,3,5,8\nTotal,4,,11\n"
    frame, _, set_aside = read(write(text), "columns")
    assert (frame.to_dict("list"), set_aside) == ({"a": [1, 3], "b": [2, 5]}, ("Sum", "Total"))
    assert read_table(write(text.replace("3,5", "9,5")), "columns").shape == (3, 3)


@pytest.mark.parametrize(
    ("text", "variables", "options", "rows", "columns"),
    [
        ("a,b\n1.5,2\n3,4\n", "columns", {}, "1 2", "a b"),
        ("gene_1,b\n0,2\n0,4\n", "columns", {}, "1 2", "gene_1 b"),
        ("SampleID,b\n7,2\n9,4\n", "columns", {}, "7 9", "b"),
        ("code,b\n007,2\n010,4\n", "columns", {}, "007 010", "b"),
        ("entrez,a,b\n7,2,1\n9,4,1\n", "rows", {}, "a b", "7 9"),
        ("ORF,0,7\nx,0.5,1\ny,2,3\n", "rows", {}, "0 7", "x y"),
        ("a,b\n7,2\n9,4\n", "columns", {"row_names": False}, "1 2", "a b"),
        ("a,b\n7,2\n9,4\n", "columns", {"row_names": True}, "7 9", "b"),
        ("a,b,ORF\n1.5,2,x\n3,4,01\n", "rows", {"row_names": "ORF"}, "a b", "x 01"),
        ("1.5,2\n3,4\n", "columns", {"header": False}, "1 2", "1 2"),
        ("400.5,401\n0.5,4\n", "columns", {"header": True}, "1", "400.5 401"),
    ],
)
def test_names_that_are_numbers_or_absent(write, text, variables, options, rows, columns):
    frame = read_table(write(text), variables, **options)
    assert (list(frame.index), list(frame.columns)) == (rows.split(), columns.split())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1234.5", "oops"), r"line 3 \('SEPT2'\), column 'b': 'oops'"),
        ("a,b\n1.5,2\noops,4\n2.5,1\n", "line 3, column 'a': 'oops'"),
        ("id,a,b\nx,1,<LOD\ny,2,<LOD\nz,3,0.5\n", "line 2.*'<LOD'"),
        ("id,a,b\nx,1,12%\ny,2,13%\n", "line 2.*'12%'"),
        ("id,a,b\nx,1,38 g\ny,2,3.5g\n", "line 2.*'38 g'"),
        (CLEAN.replace("1234.5", "1_000"), "'1_000'"),
        (SEMICOLONS.replace("-0,25", "-0.25"), "line 3.*'-0.25'"),
        ("id\ta\tb\nx\t1,234\t5\n", "line 2: '1,234'.*Set decimal"),
        ("id;a;b\nx;1.234;5\n", "line 2: '1.234'.*Set decimal"),
        (CLEAN.replace(",1e-05", ""), "line 4 has 3 cell"),
        (CLEAN.replace(",6", ",6,7,8"), "line 3 has 6 cell"),
        (CLEAN.replace(",3\n", ",3,4\n"), "line [23] has"),
        (CLEAN.replace(",6", ',"6'), "line 3 .*'\"6' is not a number"),
        (CLEAN.replace(",b,", ",,"), "column 3 has values, but no name"),
        ("x,1.5,2\ny,3,4\n", "line 1.*Set header"),
        ("x,1,2,fungi\ny,3,4,algae\n", "line 1.*Set header"),
        ("a,b\n7,2\n9,4\n", "column 'a'.*Set row_names"),
        ("id,a\nx,u\ny,v\n", "no column holds numbers"),
        ("id,a,b\n", "no rows of values"),
        ("\n\n", "empty"),
    ],
)
def test_bad_or_ambiguous_tables(write, text, cause):
    with pytest.raises(ValueError, match=f"table.csv: .*{cause}"):
        read_table(write(text), "columns")


def test_decimal_settles_an_ambiguous_number(write):
    path = write("id\ta\tb\nx\t1,234\t5\n")
    assert [read_table(path, "rows", decimal=mark).x.a for mark in ".,"] == [1234, 1.234]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(write, encoding):
    path = write(CLEAN.replace("SEPT2", "é"), encoding=encoding)
    with pytest.raises(ValueError, match="give its encoding"):
        read_table(path, "rows")
    assert read_table(path, "rows", encoding=encoding).columns[1] == "é"


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("t.csv", {}, 'Set variables="rows" or variables="columns"'),
        ("t.xlsx", {}, "Set variables"),
        ("t.parquet", {}, "Set variables"),
        ("t.csv", {"variables": "genes"}, "variables must be"),
        ("t.csv", {"format": "json"}, "format must be"),
        ("t.csv", {"variables": "rows", "ignore": "z"}, "no column 'z'"),
        ("t.xlsx", {"variables": "rows"}, "not an xlsx workbook"),
        ("t.parquet", {"variables": "rows"}, "Parquet"),
        ("t.h5ad", {}, "not a readable h5ad"),
        ("t.net", {}, "Pajek network starts"),
    ],
)
def test_bad_options_and_formats(write, name, options, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(write(CLEAN, name), **options)


def test_a_missing_library_names_the_extra(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r"\.\[io\]"):
        read_table(write("", "t.xlsx"), "rows")


def test_excel(tmp_path):
    rows = [["Title"], [], [None, "id", *"abc"]]
    rows += [[None, name, *row.replace({np.nan: None})] for name, row in EXPECTED.iterrows()]
    assert_same(read_table(workbook(tmp_path / "one.xlsx", data=rows), "columns"))
    dated = [["day", "a", "b"], [datetime.date(2020, 1, 2), 1, 2], ["=1+1", 3]]
    path = workbook(tmp_path / "three.xlsx", data=rows, dated=dated, sums=[*dated, ["x", "=B2"]])
    assert list(read_table(path, "columns", sheet="dated").index) == ["2020-01-02", "=1+1"]
    with pytest.raises(ValueError, match=r"\['data', 'dated', 'sums'\]"):
        read_table(path, "columns")
    with pytest.raises(ValueError, match=r"line 4.*'=B2'"):
        read_table(path, "columns", sheet="sums")


@pytest.mark.parametrize("frame", [EXPECTED, EXPECTED.reset_index(names="code")])
def test_parquet(tmp_path, frame):
    path = tmp_path / "t.parquet"
    frame.assign(kind=["u", None, "v"]).astype({"a": "Float32", "c": str}).to_parquet(path)
    found, _, set_aside = read(path, "rows")
    assert_same(found, EXPECTED.T)
    assert set_aside == ("kind",)
    frame.assign(c=["1", "oops", "3"]).to_parquet(path)
    with pytest.raises(ValueError, match=r"row 2 \('SEPT2'\), column 'c': 'oops'"):
        read(path, "rows")


@pytest.mark.parametrize(
    ("name", "variables", "n_skipped", "set_aside"),
    [
        ("matrices/FemaleLiver_datExpr.tsv.gz", "columns", 0, ()),
        ("matrices/FemaleLiver_datTraits.tsv.gz", "columns", 0, ()),
        ("matrices/GP_otu_table_rand_short.txt.gz", "rows", 1, ("Consensus Lineage",)),
        ("matrices/all_aml_train.gct", None, 2, ("Description",)),
        ("matrices/stock_prices.csv", "columns", 0, ()),
        ("yeast/spellman_6178x77.tsv.gz", "rows", 0, ()),
        ("yeast/spellman_1663x77_imputed.tsv.gz", "rows", 0, ()),
    ],
)
def test_real_tables_equal_pandas_reading(data_dir, name, variables, n_skipped, set_aside):
    expected = pd.read_csv(
        data_dir / name,
        sep="," if name.endswith(".csv") else "\t",
        skiprows=n_skipped,
        index_col=0,
        float_precision="round_trip",
    )
    expected = expected.drop(columns=list(set_aside)).rename(index=str)
    expected = pd.DataFrame(expected.to_numpy(float), expected.index, expected.columns)
    contents = read(data_dir / name, variables)
    assert_same(contents.data, expected if variables == "columns" else expected.T)
    assert contents.set_aside == set_aside
