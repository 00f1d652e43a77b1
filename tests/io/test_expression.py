import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpucore.data.inputs.tables import as_table
from gpucore.io import read, read_table

GENES = pd.DataFrame({"01": [1.5, np.nan], "NA": [3.0, 4.0]}, ["s1", "s2"])
GCT = "#1.2\n2\t2\nName\tDescription\ts1\ts2\n01\t7\t1.5\t\nNA\tna\t3\t4\n"
GCT_13 = (
    "#1.3\n2\t2\t2\t1\nid\tsymbol\tscore\ts1\ts2\ntissue\tna\tna\tliver\tlung\n"
    "01\tA\t0.5\t1.5\tNaN\nNA\tB\t0.7\t3\t4\n"
)
GEO = (
    '!Series_title\t"A "quoted" study"\n\n!series_matrix_table_begin\n"ID_REF"\t"s1"\t"s2" \n'
    '"01"\t1.5\tnull\n"NA"\t3\t4\n!series_matrix_table_end\n'
)
MATRIX = "%%MatrixMarket matrix coordinate integer general\n3 2 3\n1 1 5\n3 1 1\n2 2 7\n"


def sparse_values(frame):
    values = as_table(frame).values
    assert sparse.issparse(values)
    return values.toarray()


@pytest.mark.parametrize(
    ("text", "name", "set_aside"),
    [
        (GCT, "a.gct", ("Description",)),
        (GCT.replace("#1.2", "#1.2\t\t\t").replace("\n", "\r\n"), "a.GCT.gz", ("Description",)),
        (GCT_13, "a.gct", ("symbol", "score", "tissue")),
        (GEO, "GSE1_series_matrix.txt.gz", ()),
    ],
)
def test_genes_are_the_variables_unless_told_otherwise(write, text, name, set_aside):
    contents = read(write(text, name))
    pd.testing.assert_frame_equal(contents.data, GENES)
    assert contents.set_aside == set_aside
    pd.testing.assert_frame_equal(read_table(write(text, name), "columns"), GENES.T)


@pytest.mark.parametrize(
    ("text", "format", "cause"),
    [
        (GEO.replace('"', ""), "gct", "starts with '#1.2'"),
        (GCT.replace("2\t2", "two"), "gct", "line 2 must give"),
        (GCT.replace("2\t2", f"{10**12}\t2"), "gct", "announces 1,000,000,000,000 rows"),
        (GCT.replace("\t4", "\tx"), "gct", "line 5.*'x'"),
        (GCT.replace("\t4", "\t4.5").replace("1.5\t", "1.5\tx"), "gct", "line 4.*'x'"),
        (GEO.rpartition("!")[0], "geo", "cut short"),
        (GEO.replace("\t3", "\tx"), "geo", "line 6.*'x'"),
        (GEO.replace('"01"\t1.5\tnull\n"NA"\t3\t4\n', ""), "geo", "supplementary files"),
    ],
)
def test_bad_files(write, text, format, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(write(text), format=format)


@pytest.mark.parametrize(("features", "packing"), [("features", ".gz"), ("genes", "")])
def test_10x(write, tmp_path, features, packing):
    write(MATRIX, f"GSM1_matrix.mtx{packing}")
    write("E1\tTP53\nE2\tNA\nE3\tTP53\n", f"GSM1_{features}.tsv{packing}")
    with pytest.raises(ValueError, match=r"no GSM1_barcodes\.tsv beside"):
        read_table(tmp_path)
    write("AAC-1\nAAG-1\n", f"GSM1_barcodes.tsv{packing}")
    frame = read_table(tmp_path)
    assert (list(frame.index), list(frame.columns)) == (
        ["AAC-1", "AAG-1"],
        ["TP53", "NA", "TP53.1"],
    )
    assert sparse_values(frame).tolist() == [[5, 0, 1], [0, 7, 0]]
    for sizes, error, cause in [
        ("4 2 3", ValueError, "there are 3 features"),
        (f"{10**12} 2 3", MemoryError, "GB"),
        (f"3 2 {10**12}", MemoryError, "GB"),
        ("3 2 4", ValueError, "Truncated"),
    ]:
        write(MATRIX.replace("3 2 3", sizes), f"GSM1_matrix.mtx{packing}")
        with pytest.raises(error, match=cause):
            read_table(tmp_path)


@pytest.mark.filterwarnings("ignore:Moving element", "ignore::anndata.OldFormatWarning")
def test_real_h5ad(data_dir):
    path = data_dir / "matrices/10x_pbmc68k_reduced.h5ad"
    cells = anndata.read_h5ad(path)
    pd.testing.assert_frame_equal(read_table(path), cells.to_df(), check_names=False)
    assert np.array_equal(sparse_values(read_table(path, layer="raw")), cells.raw.X.toarray())


def test_h5ad_layers_and_limits(tmp_path):
    path, counts = tmp_path / "a.h5ad", np.array([[0, 2.5, 0], [1, 0, 0]], np.float32)
    cells = anndata.AnnData(np.ones((2, 3)), layers={"counts": sparse.csr_matrix(counts)})
    with anndata.settings.override(allow_write_nullable_strings=True):  # for pandas 3's names
        cells.write_h5ad(path)
    assert np.array_equal(read_table(path, layer="counts").to_numpy(), counts)
    assert np.array_equal(sparse_values(read_table(path, "rows", layer="counts")), counts.T)
    with pytest.raises(ValueError, match=r"\[None, 'counts'\], got 'raw'"):
        read_table(path, layer="raw")
    with h5py.File(path, "a") as file:
        file["layers"].create_dataset("huge", (10**6, 10**6), "f8", chunks=True)
    assert read_table(path).shape == (2, 3)
    with pytest.raises(MemoryError, match="GB"):
        read_table(path, layer="huge")
