"""Files as common tools write them give the clean file's result, or name the cause."""

import bz2
import gzip

import anndata
import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io as scipy_io
from scipy import sparse

from gpucore import Graph
from gpucore.io import read, read_pajek, read_table
from tests.io import fuzz

VALUES = np.random.default_rng(0).poisson(40, (8, 5)).astype(float)
CLEAN = pd.DataFrame(VALUES, [f"gene{k}" for k in range(8)], [f"s{k}" for k in range(5)])
PLACES = np.arange(8) * 1000 + 17


def beside(**columns):
    return pd.concat([pd.DataFrame(columns, CLEAN.index), CLEAN], axis=1).rename_axis("Geneid")


def below(*rows):
    return pd.concat([CLEAN, pd.DataFrame(900.0, list(rows), CLEAN.columns)])


LAYOUTS = {
    "featureCounts": beside(Chr=1, Start=PLACES, End=PLACES + 99, Strand="+", Length=100),
    "several exons": beside(Chr="1;1;1;1;1;1;1;1", Start="5;6;7;8;9;10;11;12", Length=PLACES),
    "commas in a note": beside(GO="a,b,c,d,e,f,g,h,i,j"),
    "DESeq2": beside(baseMean=PLACES / 7, log2FoldChange=0.5, lfcSE=0.1, padj=0.01),
    "summaries": CLEAN.assign(Mean=VALUES.mean(axis=1), SD=VALUES.std(axis=1)),
    "an empty column": beside(Description=np.nan),
    "row numbers": beside().reset_index().rename(index=lambda k: k + 1),
    "BED": beside().reset_index(names="gene_id").set_index([["chr1"] * 8, PLACES, PLACES + 1])
    .rename_axis(["#chr", "start", "end"]),
    "HTSeq": below("__no_feature", "__ambiguous"),
    "STAR": below("N_unmapped", "N_multimapping").iloc[np.r_[8, 9, :8]],
    "classes": pd.concat([pd.DataFrame([["case"] * 5], ["group"], CLEAN.columns), CLEAN]),
}  # fmt: skip


def assert_clean(found, expected=CLEAN):
    found = pd.DataFrame(found.to_numpy(float), found.index, found.columns)
    pd.testing.assert_frame_equal(found.T, expected, check_names=False)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["t.tsv", "t.xlsx"])
def test_what_is_no_measurement_is_set_aside_and_named(tmp_path, layout, name):
    frame, path = LAYOUTS[layout], tmp_path / name
    frame.to_csv(path, sep="\t") if name == "t.tsv" else frame.to_excel(path, merge_cells=False)
    contents = read(path, "rows")
    assert_clean(contents.data)
    assert "'s0' to 's4'" in contents.description
    others = {*frame.columns, *frame.index} - {*CLEAN.columns, *CLEAN.index, "Geneid", "gene_id"}
    assert {name for name in others if isinstance(name, str)} <= set(contents.set_aside)


def test_two_kinds_of_value_are_never_mixed(write):
    kinds = [CLEAN.add_prefix("Intensity "), CLEAN.add_prefix("LFQ intensity ")]
    path = write(pd.concat(kinds, axis=1).to_csv(index_label="Protein IDs"))
    with pytest.raises(ValueError, match=r'two kinds.*samples="LFQ intensity \*"'):
        read_table(path, "rows")
    assert_clean(read_table(path, "rows", samples="LFQ*"), kinds[1])


def test_proteins_that_were_not_seen_are_gaps_and_decoys_are_set_aside(write):
    seen = below("REV__P1", "CON__P2", "P3").add_prefix("LFQ intensity ")
    seen.iloc[1, 2] = 0
    table = seen.assign(**{"Only identified by site": [""] * 10 + ["+"]})
    contents = read(write(table.to_csv(index_label="Protein IDs")), "rows")
    assert_clean(contents.data, seen[:8].replace(0, np.nan))
    assert contents.set_aside == ("Only identified by site", "REV__P1", "CON__P2", "P3")


def test_the_advised_pattern_selects_one_kind(write):
    kinds = [CLEAN.add_prefix(f"Reporter intensity {k}") for k in ("corrected ", "", "count ")]
    path = write(pd.concat([*kinds, CLEAN.add_prefix("Razor + unique peptides ")], axis=1).to_csv())
    with pytest.raises(ValueError, match=r'samples="Reporter intensity corrected \*"'):
        read_table(path, "rows")
    assert_clean(read_table(path, "rows", samples="Reporter intensity corrected *"), kinds[0])


def test_a_folder_with_a_file_for_each_sample(tmp_path):
    for tool in ("htseq", "star", *(f"salmon/{sample}" for sample in CLEAN)):
        (tmp_path / tool).mkdir(parents=True)
    (tmp_path / "htseq/samples.txt").write_text("sample\tdiet\ns0\tfat\n")
    for sample, counts in CLEAN.items():
        plain = {"sep": "\t", "header": False}
        below("__no_feature")[sample].to_csv(tmp_path / f"htseq/{sample}.counts.txt.gz", **plain)
        strands = pd.DataFrame({"both": counts + 1, "first": 1, "second": counts})
        strands.to_csv(tmp_path / f"star/{sample}ReadsPerGene.out.tab", **plain)
        quant = pd.DataFrame({"Length": 99, "TPM": counts / 7, "NumReads": counts})
        quant.to_csv(tmp_path / f"salmon/{sample}/quant.sf", sep="\t", index_label="Name")
    assert_clean(read_table(tmp_path / "salmon"))
    assert_clean(read_table(tmp_path / "star", layer="4"))
    contents = read(tmp_path / "htseq")
    assert_clean(contents.data)
    assert contents.set_aside == ("samples.txt", "__no_feature")
    with pytest.raises(ValueError, match=r"'2', '3', '4'\. Choose one with layer"):
        read_table(tmp_path / "star")
    CLEAN["s0"][1:].to_csv(tmp_path / "htseq/s9.counts.txt.gz", **plain)
    with pytest.raises(ValueError, match="differ in their genes, such as 'gene0'"):
        read_table(tmp_path / "htseq")


def test_cell_rangers_atac_folder_gives_peaks(tmp_path):
    for kind in ("filtered_peak", "raw_peak", "filtered_tf"):
        (folder := tmp_path / f"{kind}_bc_matrix").mkdir()
        scipy_io.mmwrite(folder / "matrix.mtx", sparse.coo_array(VALUES))
        (folder / "barcodes.tsv").write_text("\n".join(CLEAN.columns))
        peaks = "".join(f"chr1\t{start}\t{start + 9}\n" for start in PLACES)
        (folder / "peaks.bed").write_text("# pipeline=cellranger-atac\n" + peaks)
    assert_clean(read_table(tmp_path), CLEAN.set_axis([f"chr1:{s}-{s + 9}" for s in PLACES]))


def test_a_late_remark_or_flag_is_read_as_an_early_one(write):
    table = pd.DataFrame({"x": np.arange(3000) / 8, "y": 2.5, "flag": True, "remark": ""})
    table.loc[2999, ["flag", "remark"]] = False, "check"
    contents = read(write(table.to_csv(index_label="sample")), "columns")
    assert contents.data.iloc[-1].to_dict() == {"x": 2999 / 8, "y": 2.5, "flag": 0}
    assert contents.set_aside == ("remark",)


def test_rows_are_dropped_by_pattern_and_notes_by_themselves(write):
    path = write(below("ERCC-1", "ERCC-2").to_csv() + "\nValues are counts.,,,,,\n")
    assert_clean(read_table(path, "rows", drop_rows="ERCC-*"))
    with pytest.raises(ValueError, match="no row 'spike' for drop_rows"):
        read_table(path, "rows", drop_rows="spike")


def test_gct_under_any_name_has_tabs_and_no_quoting(write):
    table = beside(Description='5" probe|a|b|c|d|e|f|g').to_csv(sep="\t", quoting=3)
    path = write(f"#1.2\n8\t5\n{table}", "saved.txt")
    assert_clean(read_table(path))
    assert read_table(path, row_names="Description").columns[0].startswith('5" probe')


def test_a_fault_in_a_part_that_is_not_used_costs_nothing(tmp_path, write):
    genes = pd.DataFrame({"features": CLEAN.index}, list(map(str, range(8))))
    cells = anndata.AnnData(VALUES.T, pd.DataFrame(index=CLEAN.columns), genes, uns={"a": 1})
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(path := tmp_path / "a.h5ad")
    with h5py.File(path, "a") as file:
        file["uns/a"].attrs["encoding-type"] = "unheard of"
    assert_clean(read_table(path))
    assert_clean(read_table(path, ignore="gene0"), CLEAN[1:])
    with pytest.raises(ValueError, match="separator does not apply"):
        read_table(path, separator=",")
    table = CLEAN.to_csv(sep="\t", index_label="ID_REF")
    text = f"!Series_title\t5 µg\n!series_matrix_table_begin\n{table}!series_matrix_table_end\n"
    assert_clean(read_table(write(text, "GSE1_series_matrix.txt", "latin-1")))


def test_10x_h5_in_its_folder_keeps_only_genes(tmp_path):
    counts = sparse.csc_array(below("CD3 antibody").to_numpy(int))
    with h5py.File(tmp_path / "filtered_feature_bc_matrix.h5", "w") as file:
        parts = {name: getattr(counts, name) for name in ("data", "indices", "indptr", "shape")}
        parts |= {"barcodes": list(CLEAN), "features/name": [*CLEAN.index, "CD3 antibody"]}
        parts["features/id"] = [f"ENSG{k}" for k in range(9)]
        parts["features/feature_type"] = ["Gene Expression"] * 8 + ["Antibody Capture"]
        for name, values in parts.items():
            file[f"matrix/{name}"] = values
    contents = read(tmp_path)
    assert_clean(contents.data)
    assert contents.set_aside == ("Antibody Capture (1 features)",)
    assert_clean(read_table(tmp_path, feature_type="all"), below("CD3 antibody"))


LINKS = [(1, 2), (2, 3), (1, 3), (3, 4), *((k, k + 1) for k in range(4, 14))]
UNWEIGHTED = Graph.from_frame(pd.DataFrame(LINKS, columns=["source", "target"]))


def lines(form):
    return "".join(form.format(u, v, k=k) + "\n" for k, (u, v) in enumerate(LINKS))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ids.csv", "Id,Source,Target\n" + lines("{k},{},{}")),
        ("floats.csv", "source,target\n" + lines("{}.0,{}")),
        ("ones.csv", "Source,Target,Type,Weight\n" + lines("{},{},Undirected,1")),
        ("tags.txt", "# hashtags\n" + lines("#t{:02} #t{:02}")),
        ("spaces.tsv", lines("Gene {:02} of 14\tGene {:02} of 14")),
        ("a.sif", lines("{} pp {}")),
        ("nx.edgelist", lines("{} {} {{}}")),
        ("pace.gr", "p tw 14 14\n" + lines("{} {}")),
        ("a.net", "Made by a program\n*Vertices 14\n*Edges\n" + lines("{} {} c Blue")),
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n14 14 14\n" + lines("{} {}")),
    ],
)
def test_networks_keep_every_edge_and_take_no_id_for_a_weight(write, name, text):
    options = {} if name.endswith((".gr", ".net")) else {"format": "edges"}
    found = read_table(write(text, name), **options)
    assert found.n_nodes == 14
    np.testing.assert_array_equal(found.edges, UNWEIGHTED.edges)


def test_weights_from_networkx_and_scipy(tmp_path):
    graph = nx.karate_club_graph()
    expected = sparse.triu(nx.to_scipy_sparse_array(graph, dtype=float)).tocsr().tocoo()
    nx.write_edgelist(graph, tmp_path / "a.edgelist")
    nx.write_pajek(graph, tmp_path / "a.net")
    scipy_io.mmwrite(tmp_path / "a.mtx", expected + expected.T, symmetry="symmetric")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_table(path).edges, (*expected.coords, expected.data))


def test_a_distance_is_no_similarity(write):
    path = write("a,b,distance,year\nx,y,10,1990\ny,z,30,1991\n")
    with pytest.raises(ValueError, match=r"lower is closer.*max_length"):
        read_table(path, format="edges")
    assert read_table(path, format="edges", max_length=40).weight.tolist() == [0.75, 0.25]
    chosen = read_table(path, format="edges", source="b", target="a", weight="year")
    assert chosen.weight.tolist() == [1990, 1991]
    with pytest.raises(ValueError, match="max_length=90001"):
        read_table(write("p sp 2 1\na 1 2 90000\n", "a.gr"))


def test_large_pajek_networks_stay_sparse_and_keep_their_names(write):
    frame = read_pajek(write('*Vertices 6000\n1 "Diva&#269;a"\n*Edges\n1 2 3\n', "a.net"))
    assert frame.index[0] == "Divača"
    assert frame.sparse.to_coo().nnz == 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.gctx", b"\x89HDF", "GCTX"),
        ("a.rds", gzip.compress(b"X\n", mtime=0), "R data"),
        ("a.txt", gzip.compress(b"a,b\n", mtime=0), "gzip"),
        ("a.loom", b"\x89HDF", "Loom"),
        ("a.csv", b"sample,gene,n\na,x,1\na,y,2\nb,x,3\nb,y,4\n", "long table"),
        ("a.csv", b"id,a,b\nx,1,2\ny,1900-01-26,4\nz,5,6\n", "formatted as a date"),
        ("a.soft", b"^DATABASE = Geo\n", "SOFT"),
        ("a.csv", b"<!DOCTYPE html>\n", "web page"),
        ("a.csv.bz2", bz2.compress(b"a,b\n" * 99)[:-9], "cut short"),
        ("a.csv", b"id,a,b\n\nx,1,2\ny,3,-Inf\n", r"line 4 \('y'\), column 'b'.*infinite"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_table(tmp_path / name, "rows")


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.xlsx", "t.parquet"])
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, name):
    writer = {"t.xlsx": CLEAN.to_excel, "t.parquet": CLEAN.to_parquet}.get(name, CLEAN.to_csv)
    writer(tmp_path / name)
    monkeypatch.setattr("gpucore.io.files._FAIR_SAMPLE", 10)
    with monkeypatch.context() as patch:
        patch.setattr("gpucore.io.files.MAX_BYTES", 200)
        with pytest.raises(ValueError, match="the limit is"):
            read_table(tmp_path / name, "rows")
    monkeypatch.setattr("gpucore.runtime.memory.free_memory", lambda: 100)
    monkeypatch.setattr("gpucore.runtime.memory._ALWAYS_FITS", 0)
    with pytest.raises(MemoryError, match=name):
        read_table(tmp_path / name, "rows")


def test_damaged_files_get_clear_errors(tmp_path):
    assert all(fuzz.attempt(tmp_path, *seed) for seed in fuzz.SEEDS)
    assert 0.1 < np.mean(list(fuzz.fuzz(range(1500), tmp_path))) < 0.9


@pytest.mark.parametrize(
    ("name", "text", "is_read"),
    [
        ("a.mtx", "%%MatrixMarket matrix coordinate real symmetric\n3 3 1\n2 1 0.5 ", True),
        ("a.mtx", "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5x", False),
        ("a.mtx", "%%MatrixMarket matrix coordinate real symmetric\n3 3 1\n2 1 1 \0\n", False),
        ("a.gr", f"p sp {'9' * 5000} 1\n", False),
        ("a.gr", f"p sp 2 1\na 1 {'9' * 5000} 1\n", False),
    ],
    ids=range(5),
)
def test_what_fuzzing_found(tmp_path, name, text, is_read):
    assert fuzz.attempt(tmp_path, name, {}, text) == is_read
